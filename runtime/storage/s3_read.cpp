#include "runtime/storage/s3_read.h"

#include "runtime/storage/url.h"

#include <algorithm>

namespace tb::runtime::storage {
namespace {

struct Page {
  std::vector<Object> objects;
  /// The key after which the next page starts. Empty on the last.
  std::string next;
};

Page parsePage(const Response& response, const std::string& prefix) {
  const pugi::xml_document document = parseXml(response, "ListBucketResult");
  const pugi::xml_node result = document.document_element();
  Page page;
  for (const pugi::xml_node entry : result.children("Contents")) {
    const std::string key = entry.child_value("Key");
    const std::optional<uint64_t> size = parseNumber(entry.child_value("Size"));
    if (!size || !key.starts_with(prefix))
      throw PassingError("the server's listing has a malformed entry");
    page.objects.push_back({key, *size, unquote(entry.child_value("ETag"))});
  }
  if (result.child("IsTruncated").text().as_bool()) {
    page.next = result.child_value("NextMarker");
    if (page.next.empty() && page.objects.empty())
      throw PassingError("the server's listing breaks off");
    if (page.next.empty())
      page.next = page.objects.back().key;
  }
  return page;
}

std::optional<Checksum> checksumIn(const Response& response) {
  if (const std::optional<std::string> md5 = md5In(response))
    return Checksum{Hash::Md5, *md5};
  if (const std::string sum = response.header(kSha256Header); isDigest(sum, Hash::Sha256))
    return Checksum{Hash::Sha256, sum};
  return std::nullopt;
}

} // namespace

// The first version of the listing call is the one that every server has.
std::vector<Object> listObjects(S3Client& client, const std::string& prefix, Depth depth) {
  Query query = {{"prefix", prefix}};
  if (depth == Depth::OneLevel)
    query["delimiter"] = "/";
  std::vector<Object> objects;
  while (true) {
    Page page;
    client.patience().retry("list " + client.nameOf(prefix), [&] {
      page = parsePage(client.send("", query, {}), prefix);
      if (query.contains("marker") && page.next == query["marker"])
        throw Error("the server gives the same page again and again");
    });
    std::ranges::move(page.objects, std::back_inserter(objects));
    if (page.next.empty())
      break;
    query["marker"] = page.next;
  }
  std::ranges::sort(objects, {}, &Object::key);
  return objects;
}

std::optional<Object> findObject(S3Client& client, const std::string& key, int missing) {
  std::optional<Object> object;
  client.patience().retry("read " + client.nameOf(key), [&] {
    const Response response = client.send(key, {}, {.method = "HEAD"}, {NotFound, missing});
    if (!response.succeeded())
      return;
    object = {key, response.numberIn("content-length").value_or(0),
              unquote(response.header("etag")), response.header(kSha256Header)};
  });
  return object;
}

std::optional<std::string> readObject(S3Client& client, const std::string& key) {
  std::optional<std::string> contents;
  client.patience().retry("read " + client.nameOf(key), [&] {
    const Response response = client.send(key, {}, {}, {NotFound});
    if (!response.succeeded())
      return;
    const std::optional<Checksum> sum = checksumIn(response);
    if (sum && Hasher(sum->hash).add(response.body).hex() != sum->hex)
      throw PassingError("what arrived does not have the checksum that the server gives");
    contents = response.body;
  });
  return contents;
}

void downloadObject(S3Client& client, const Object& object, const std::filesystem::path& path,
                    const ByteCounter& count) {
  auto get = [&](Request request) {
    if (!object.etag.empty())
      request.headers.push_back(fmt::format("If-Match: \"{}\"", printable(object.etag)));
    return client.send(object.key, {}, std::move(request));
  };
  download({client.nameOf(object.key), object.size, get, checksumIn}, path, client.patience(),
           count);
}

std::optional<std::string> md5In(const Response& response) {
  // Under most kinds of encryption an ETag still looks like an MD5 sum, and is none.
  const bool encrypted = std::ranges::any_of(response.headers, [](const auto& header) {
    return header.first.find("-server-side-encryption") != std::string::npos &&
           !(header.first == "x-amz-server-side-encryption" && header.second == "AES256");
  });
  std::string etag = unquote(response.header("etag"));
  return !encrypted && isDigest(etag, Hash::Md5) ? std::optional(std::move(etag)) : std::nullopt;
}

} // namespace tb::runtime::storage
