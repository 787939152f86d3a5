#include "runtime/storage/s3_write.h"

#include "runtime/report/log.h"
#include "runtime/storage/hasher.h"
#include "runtime/storage/s3_read.h"

#include <algorithm>
#include <sstream>

namespace tb::runtime::storage {
namespace {

/// S3 takes up to 10,000 parts, of 5 MiB or more.
constexpr uint64_t kPartBytes = 8 << 20;
constexpr uint64_t kMaxParts = 10'000;

std::string sha256Header(std::string_view hex) { return fmt::format("{}: {}", kSha256Header, hex); }

/// Returns the ETag. A server should check the request's sums; the ETag shows that it has.
std::string put(S3Client& client, const std::string& key, const Query& query, Request request) {
  request.method = "PUT";
  const std::string md5 = Hasher(Hash::Md5).add(request.body).hex();
  std::string etag;
  client.patience().retry("upload " + client.nameOf(key), [&] {
    const Response response = client.send(key, query, request);
    if (md5In(response).value_or(md5) != md5)
      throw PassingError("the server has stored other bytes than were sent");
    etag = response.header("etag");
  });
  return etag;
}

bool holds(S3Client& client, const std::string& key, uint64_t size, const std::string& sha256) {
  const std::optional<Object> object = findObject(client, key);
  return object && object->size == size && object->sha256 == sha256;
}

std::string listOfParts(const std::vector<std::string>& etags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  for (size_t index = 0; index < etags.size(); ++index) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("PartNumber").text() = index + 1;
    part.append_child("ETag").text() = etags[index].c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

class UploadInParts {
public:
  UploadInParts(S3Client& client, const std::string& key, const OpenFile& file)
      : client_(client), key_(key), file_(file), action_("upload " + client.nameOf(key)),
        sha256_(file.sha256()) {}

  void run() {
    begin();
    try {
      complete(sendParts());
    } catch (const Error&) {
      abandon();
      throw;
    }
    if (!holds(client_, key_, file_.size(), sha256_))
      throw Error("cannot {}: the server has taken every part, but does not have the whole",
                  action_);
  }

private:
  void begin() {
    client_.patience().retry(action_, [&] {
      const Response response = client_.send(
          key_, {{"uploads", ""}}, {.method = "POST", .headers = {sha256Header(sha256_)}});
      id_ = parseXml(response, "InitiateMultipartUploadResult")
                .document_element()
                .child_value("UploadId");
    });
  }

  std::vector<std::string> sendParts() {
    const uint64_t partBytes = std::max(kPartBytes, file_.size() / kMaxParts + 1);
    std::vector<std::string> etags;
    for (uint64_t offset = 0; offset < file_.size(); offset += partBytes) {
      const std::string part = file_.read(offset, partBytes);
      const Query query = {{"partNumber", std::to_string(etags.size() + 1)}, {"uploadId", id_}};
      etags.push_back(put(client_, key_, query, {.body = part}));
    }
    return etags;
  }

  /// This call can fail after it has answered 200. And if an answer to it is lost, the next
  /// attempt finds no such upload, though all is well.
  void complete(const std::vector<std::string>& etags) {
    const std::string parts = listOfParts(etags);
    client_.patience().retry(action_, [&] {
      const Response response =
          client_.send(key_, {{"uploadId", id_}}, {.method = "POST", .body = parts}, {NotFound});
      if (response.succeeded())
        parseXml(response, "CompleteMultipartUploadResult");
    });
  }

  /// Parts are invisible, but are paid for.
  void abandon() {
    try {
      client_.send(key_, {{"uploadId", id_}}, {.method = "DELETE"}, {NotFound});
    } catch (const Error& error) {
      client_.patience().log.record(
          fmt::format("some parts of {} are left over: {}", client_.nameOf(key_), error.what()));
    }
  }

  S3Client& client_;
  const std::string& key_;
  const OpenFile& file_;
  std::string action_;
  std::string sha256_;
  std::string id_;
};

} // namespace

void writeObject(S3Client& client, const std::string& key, std::string_view contents) {
  const std::string sum = Hasher(Hash::Sha256).add(contents).hex();
  put(client, key, {}, {.headers = {sha256Header(sum)}, .body = contents});
}

void uploadObject(S3Client& client, const std::string& key, const OpenFile& file) {
  if (file.size() <= kPartBytes)
    writeObject(client, key, file.read(0, file.size()));
  else
    UploadInParts(client, key, file).run();
}

bool holdsObject(S3Client& client, const std::string& key, const OpenFile& file) {
  return holds(client, key, file.size(), file.sha256());
}

void removeObject(S3Client& client, const std::string& key) {
  client.patience().retry("remove " + client.nameOf(key),
                          [&] { client.send(key, {}, {.method = "DELETE"}, {NotFound}); });
}

} // namespace tb::runtime::storage
