#include "runtime/storage/s3_client.h"

#include "runtime/storage/hasher.h"
#include "runtime/storage/url.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace tb::runtime::storage {
namespace {

/// Older libcurls sign the query as it stands, so it has the canonical form: sorted, and with `=`
/// after every name.
std::string formatQuery(const Query& query) {
  std::string text;
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", text.empty() ? '?' : '&', name, escape(value));
  return text;
}

/// Only this word of an error is shown, since the rest may quote the request and its token.
std::string errorCode(const Response& response) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  const std::string code = document.child("Error").child_value("Code");
  return std::ranges::all_of(code, [](unsigned char c) { return std::isalnum(c) != 0; }) ? code
                                                                                         : "";
}

/// A body that was damaged or held up on its way is a client's fault to S3.
bool isPassing(std::string_view code) {
  constexpr std::array kPassing = {"BadDigest", "IncompleteBody", "OperationAborted",
                                   "RequestTimeout", "XAmzContentSHA256Mismatch"};
  return std::ranges::count(kPassing, code) > 0;
}

} // namespace

S3Client::S3Client(S3Settings settings, const Patience& patience)
    : settings_(std::move(settings)), patience_(patience),
      http_(patience.stop, settings_.certificates) {
  patience_.attempts = settings_.attempts.value_or(patience.attempts);
}

std::string S3Client::nameOf(const std::string& key) const {
  return fmt::format("s3://{}/{}", settings_.bucket, printable(key));
}

Response S3Client::send(const std::string& key, const Query& query, Request request,
                        std::initializer_list<int> allowed) {
  request.url = fmt::format("{}/{}{}", settings_.url, escapePath(key), formatQuery(query));
  if (request.method == "PUT")
    request.headers.push_back("Content-MD5: " + Hasher(Hash::Md5).add(request.body).base64());
  if (request.method == "PUT" || request.method == "POST")
    request.headers.emplace_back("Content-Type: application/octet-stream");
  if (settings_.signing) {
    request.signing = &*settings_.signing;
    request.headers.push_back("x-amz-content-sha256: " +
                              Hasher(Hash::Sha256).add(request.body).hex());
    if (!settings_.sessionToken.empty())
      request.headers.push_back("x-amz-security-token: " + settings_.sessionToken);
  }
  Response response = http_.send(request);
  if (!response.succeeded() && std::ranges::count(allowed, response.status) == 0)
    fail(response);
  return response;
}

void S3Client::fail(const Response& response) const {
  const std::string code = errorCode(response);
  const std::string answer = fmt::format("the server answered {}{}", response.status,
                                         code.empty() ? "" : fmt::format(" ({})", code));
  if (response.isPassingFailure() || isPassing(code))
    throw PassingError("{}", answer);
  if (response.status == PreconditionFailed)
    throw Error("it was replaced while it was being read");
  const std::string region = response.header("x-amz-bucket-region");
  const bool isRedirect = response.status / 100 == 3;
  if (!region.empty() && (settings_.signing ? region != settings_.signing->region : isRedirect))
    throw Error("{}; the bucket is in another region, so set AWS_REGION={}", answer,
                printable(region));
  if (isRedirect)
    throw Error("{}, a redirect, which is not followed; check AWS_REGION and AWS_ENDPOINT_URL",
                answer);
  if (code == "RequestTimeTooSkewed")
    throw Error("{}; this machine's clock is wrong", answer);
  if (response.status == Forbidden || response.status == Unauthorized)
    throw Error("{}; {}", answer,
                settings_.signing
                    ? "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do"
                    : "the request was anonymous, since AWS_ACCESS_KEY_ID is not set");
  throw Error("{}", answer);
}

pugi::xml_document parseXml(const Response& response, const char* root) {
  pugi::xml_document document;
  if (!document.load_buffer(response.body.data(), response.body.size()) || !document.child(root))
    throw PassingError("the server's answer is not a whole {}", root);
  return document;
}

} // namespace tb::runtime::storage
