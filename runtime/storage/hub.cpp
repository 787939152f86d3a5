#include "runtime/storage/hub.h"

#include "runtime/storage/cache_lock.h"
#include "runtime/storage/copy_progress.h"
#include "runtime/storage/environment.h"
#include "runtime/storage/url.h"

#include <algorithm>

namespace tb::runtime::storage {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxRedirects = 10;

struct HubUrl {
  /// OWNER/NAME
  std::string repository;
  std::string revision = "main";
  std::string file = "model.safetensors";
};

HubUrl parseUrl(const std::string& url) {
  const std::string rest = url.substr(std::string_view("hf://").size());
  const size_t afterOwner = rest.find('/');
  const size_t afterName = std::min(rest.find('/', afterOwner + 1), rest.size());
  const size_t at = std::min(rest.find('@'), afterName);
  HubUrl parsed{rest.substr(0, at)};
  if (at < afterName)
    parsed.revision = rest.substr(at + 1, afterName - at - 1);
  if (afterName + 1 < rest.size())
    parsed.file = rest.substr(afterName + 1);
  // A slash would end the revision, so the Hub's own tools spell it this way.
  constexpr std::string_view kSlash = "%2F";
  for (size_t found = 0; (found = parsed.revision.find(kSlash)) != std::string::npos;)
    parsed.revision.replace(found, kSlash.size(), "/");
  // The message does not repeat the URL, in case it holds a token.
  if (afterOwner >= at || !staysInside(parsed.repository) || !staysInside(parsed.revision) ||
      !staysInside(parsed.file))
    throw Error("an address on the Hub is hf://OWNER/NAME[@REVISION][/FILE], such as "
                "hf://timm/resnet50.a1_in1k; a token goes in HF_TOKEN");
  return parsed;
}

/// The version of a file that a revision has at present.
struct Version {
  std::string commit;
  uint64_t size = 0;
  /// The SHA-256 of a large file, and Git's name for a small one.
  std::string etag;
};

class Hub {
public:
  Hub(HubUrl url, const std::stop_token& stop)
      : url_(std::move(url)), endpoint_(endpointVariable({"HF_ENDPOINT"})),
        token_(firstVariable({"HF_TOKEN"})), http_(stop) {
    if (endpoint_.empty())
      endpoint_ = "https://huggingface.co";
  }

  std::string addressOf(const std::string& revision) const {
    return fmt::format("{}/{}/resolve/{}/{}", endpoint_, escapePath(url_.repository),
                       escape(revision), escapePath(url_.file));
  }

  /// The redirect to a large file tells all about it.
  Version findVersion() {
    const Response response = send(url_.revision, {.method = "HEAD"}, kLinkedSize);
    const std::optional<uint64_t> size =
        response.numberIn(response.headers.contains(kLinkedSize) ? kLinkedSize : "content-length");
    const std::string linked = response.header("x-linked-etag");
    const std::string etag = unquote(linked.empty() ? response.header("etag") : linked);
    if (!size || etag.empty())
      throw Error("{} gives no size or ETag for it, as a Hub would", endpoint_);
    const std::string commit = response.header("x-repo-commit");
    return {commit.empty() ? url_.revision : commit, *size, etag};
  }

  /// Follows redirects, but not one that has the header `enough`. The token goes only to the
  /// endpoint's own scheme, host and port.
  Response send(const std::string& revision, const Request& request,
                const std::string& enough = {}) {
    std::string address = addressOf(revision);
    for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
      Request next = request;
      next.url = address;
      if (!token_.empty() && originOf(address) == originOf(endpoint_))
        next.headers.push_back("Authorization: Bearer " + token_);
      Response response = http_.send(next);
      if (!response.succeeded() && response.redirect.empty())
        fail(response);
      if (response.succeeded() || response.headers.contains(enough))
        return response;
      if (originOf(address).starts_with("https:") &&
          !originOf(response.redirect).starts_with("https:"))
        throw Error("the server redirects to an address that is not encrypted");
      address = response.redirect;
    }
    throw Error("the server redirects more than {} times", kMaxRedirects);
  }

private:
  static constexpr const char* kLinkedSize = "x-linked-size";

  [[noreturn]] void fail(const Response& response) const {
    const std::string answer = fmt::format("the server answered {}", response.status);
    const std::string code = response.header("x-error-code");
    if (response.isPassingFailure())
      throw PassingError("{}", answer);
    if (code == "RevisionNotFound")
      throw Error("{} has no revision `{}`", url_.repository, url_.revision);
    if (code == "EntryNotFound")
      throw Error("{} has no file {}; name a safetensors file, as in hf://{}/FILE", url_.repository,
                  url_.file, url_.repository);
    throw Error("{}; check the name, and for a private or gated model {}", answer,
                token_.empty() ? "set HF_TOKEN" : "that HF_TOKEN may read it");
  }

  HubUrl url_;
  std::string endpoint_;
  std::string token_;
  HttpClient http_;
};

} // namespace

fs::path fetchFromHub(const std::string& url, const fs::path& cache, const Patience& patience) {
  Hub hub(parseUrl(url), patience.stop);
  Version version;
  patience.retry("find " + url, [&] { version = hub.findVersion(); });
  patience.log.record(fmt::format("{} is at commit {}", url, printable(version.commit)));

  // A version never changes, so runs can share it without a lock.
  const fs::path folder = cache / "hub" / shortName(hub.addressOf("any") + version.etag);
  fs::path path = folder / "weights.safetensors";
  FileLock update = cacheLock(folder / "update.lock", patience.log);
  update.waitFor(FileLock::Kind::Exclusive);
  if (std::error_code absent; fs::file_size(path, absent) == version.size) {
    patience.log.info("{} is in the cache, at {}", url, path.string());
    return path;
  }

  auto get = [&](const Request& request) { return hub.send(version.commit, request); };
  auto checksum = [&](const Response& /*response*/) {
    return isDigest(version.etag, Hash::Sha256)
               ? std::optional(Checksum{Hash::Sha256, version.etag})
               : std::nullopt;
  };
  CopyProgress progress(patience.log, url, folder, 1, version.size);
  download({url, version.size, get, checksum}, path, patience, progress.counter());
  return path;
}

} // namespace tb::runtime::storage
