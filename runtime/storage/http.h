#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tb::runtime::storage {

enum HttpStatus : uint16_t {
  Ok = 200,
  PartialContent = 206,
  Unauthorized = 401,
  Forbidden = 403,
  NotFound = 404,
  PreconditionFailed = 412,
};

struct Response {
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
  /// Where a redirect leads, in full.
  std::string redirect;

  bool succeeded() const { return status / 100 == 2; }

  /// Whether the status says that the same request may succeed later.
  bool isPassingFailure() const;

  /// Empty if there is none.
  std::string header(const std::string& name) const;
  std::optional<uint64_t> numberIn(const std::string& name) const;
};

/// The keys with which libcurl signs a request for S3.
struct Signing {
  std::string region;
  std::string accessKey;
  std::string secretKey;
};

struct Request {
  std::string method = "GET";
  std::string url;
  /// Each as "Name: value".
  std::vector<std::string> headers;
  /// For PUT and POST.
  std::string_view body;
  const Signing* signing = nullptr;
  /// If there is one, it takes the body of a success in pieces, in place of `Response::body`.
  std::function<void(const Response&, std::string_view)> sink;
};

/// Makes one request at a time, and keeps connections open between them. It follows no redirect,
/// and its errors show no URL, which may hold a signature.
class HttpClient {
public:
  /// `certificates` names a file of authorities to trust in place of the usual ones.
  explicit HttpClient(std::stop_token stop, std::string certificates = {});

  /// Returns the server's answer, whatever its status. Throws if there is no whole answer: a
  /// PassingError unless trying again is of no use.
  Response send(const Request& request);

private:
  std::unique_ptr<void, void (*)(void*)> curl_;
  std::stop_token stop_;
  std::string certificates_;
};

/// The whole of `text` as a decimal number.
std::optional<uint64_t> parseNumber(std::string_view text);

/// An ETag without its quotes.
std::string unquote(std::string tag);

} // namespace tb::runtime::storage
