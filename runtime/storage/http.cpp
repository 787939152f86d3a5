#include "runtime/storage/http.h"

#include "runtime/storage/environment.h"
#include "runtime/storage/retry.h"
#include "runtime/storage/url.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <exception>

namespace tb::runtime::storage {
namespace {

constexpr long kConnectSeconds = 15;
/// A transfer that moves nothing for so long has failed.
constexpr long kStallSeconds = 60;
constexpr long kBufferBytes = 512L << 10;

/// Of a body that is kept in memory: a listing or an error.
constexpr size_t kMaxBodyBytes = size_t{64} << 20;

CURL* createHandle() {
  static const CURLcode kStatus = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = kStatus == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr)
    throw Error("libcurl failed to start");
  return curl;
}

/// What libcurl's callbacks work on. No exception may pass through it.
struct Transfer {
  CURL* curl;
  const Request& request;
  const std::stop_token& stop;
  Response response;
  std::exception_ptr failure;

  void takeHeader(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      long status = 0;
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
      response = {.status = static_cast<int>(status)};
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string name(line.substr(0, colon));
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      std::string value(line.substr(colon + 1));
      value.erase(0, value.find_first_not_of(" \t"));
      value.erase(value.find_last_not_of(" \t\r\n") + 1);
      response.headers[name] = std::move(value);
    }
  }

  void takeBody(std::string_view piece) {
    if (request.sink && response.succeeded())
      request.sink(response, piece);
    else if (response.body.append(piece).size() > kMaxBodyBytes)
      throw Error("the server's answer is longer than {} bytes", kMaxBodyBytes);
  }

  template <void (Transfer::*Take)(std::string_view)>
  static size_t receive(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*Take)({bytes, count});
      return count;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  static int mustStop(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Transfer*>(self)->stop.stop_requested() ? 1 : 0;
  }
};

void setCallbacks(CURL* curl, Transfer& transfer) {
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::receive<&Transfer::takeHeader>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::receive<&Transfer::takeBody>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::mustStop);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

void setConnection(CURL* curl, const std::string& certificates) {
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tbrun");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  if (!certificates.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.c_str());
}

void setRequest(CURL* curl, const Request& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD")
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : &request.body.front());
  }
  if (const Signing* signing = request.signing) {
    const std::string scope = fmt::format("aws:amz:{}:s3", signing->region);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope.c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, signing->accessKey.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, signing->secretKey.c_str());
  }
}

[[noreturn]] void fail(CURLcode code, const std::string& url) {
  const std::string cause = fmt::format("{}: {}", originOf(url), curl_easy_strerror(code));
  constexpr std::array kLasting = {CURLE_URL_MALFORMAT, CURLE_PEER_FAILED_VERIFICATION,
                                   CURLE_SSL_CACERT_BADFILE, CURLE_ABORTED_BY_CALLBACK};
  if (std::ranges::count(kLasting, code) > 0)
    throw Error("{}", cause);
  throw PassingError("{}", cause);
}

} // namespace

bool Response::isPassingFailure() const {
  constexpr std::array kPassing = {408, 429, 500, 502, 503, 504};
  return std::ranges::count(kPassing, status) > 0;
}

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<uint64_t> Response::numberIn(const std::string& name) const {
  return parseNumber(header(name));
}

HttpClient::HttpClient(std::stop_token stop, std::string certificates)
    : curl_(createHandle(), curl_easy_cleanup), stop_(std::move(stop)),
      certificates_(certificates.empty()
                        ? firstVariable({"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"})
                        : std::move(certificates)) {}

Response HttpClient::send(const Request& request) {
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  Transfer transfer{curl, request, stop_};
  setCallbacks(curl, transfer);
  setConnection(curl, certificates_);
  setRequest(curl, request);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.failure)
    std::rethrow_exception(transfer.failure);
  if (code != CURLE_OK)
    fail(code, request.url);
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr)
    transfer.response.redirect = redirect;
  return std::move(transfer.response);
}

std::optional<uint64_t> parseNumber(std::string_view text) {
  uint64_t number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && stop == text.end() ? std::optional(number) : std::nullopt;
}

std::string unquote(std::string tag) {
  std::erase(tag, '"');
  return tag;
}

} // namespace tb::runtime::storage
