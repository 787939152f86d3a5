#include "runtime/storage/s3_settings.h"

#include "runtime/storage/environment.h"
#include "runtime/storage/url.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace tb::runtime::storage {
namespace {

constexpr uint64_t kMostAttempts = 1000;

bool isName(std::string_view text, std::string_view marks) {
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, [&](unsigned char c) {
           return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string::npos;
         });
}

/// Some clouds want the bucket in the host's name, and most other servers in the path. A name with
/// a dot would not match a host's certificate.
bool bucketIsInHost(const std::string& endpoint, const std::string& bucket) {
  const std::string style = firstVariable({"AWS_S3_ADDRESSING_STYLE"});
  if (style == "virtual" || style == "path")
    return style == "virtual";
  if (!style.empty() && style != "auto")
    throw Error("AWS_S3_ADDRESSING_STYLE must be auto, virtual or path, not `{}`", style);
  constexpr std::array kClouds = {".amazonaws.com:", ".amazonaws.com.cn:", ".myhuaweicloud.com:",
                                  ".myhuaweicloud.eu:", ".aliyuncs.com:"};
  const std::string origin = originOf(endpoint);
  return isName(bucket, "-") && std::ranges::any_of(kClouds, [&](const char* domain) {
           return origin.find(domain) != std::string::npos;
         });
}

std::string bucketUrl(const std::string& bucket, const std::string& region) {
  std::string url = endpointVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (url.empty())
    url = fmt::format("https://s3.{}.amazonaws.com{}", region,
                      region.starts_with("cn-") ? ".cn" : "");
  constexpr std::string_view kAfterScheme = "://";
  if (bucketIsInHost(url, bucket))
    return url.insert(url.find(kAfterScheme) + kAfterScheme.size(), bucket + ".");
  return fmt::format("{}/{}", url, bucket);
}

std::optional<Signing> readKeys(const std::string& region) {
  Signing signing{region, firstVariable({"AWS_ACCESS_KEY_ID"}),
                  firstVariable({"AWS_SECRET_ACCESS_KEY"})};
  if (signing.accessKey.empty() != signing.secretKey.empty())
    throw Error("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  return signing.accessKey.empty() ? std::nullopt : std::optional(signing);
}

std::optional<int> readAttempts() {
  const std::string text = firstVariable({"AWS_MAX_ATTEMPTS"});
  if (text.empty())
    return std::nullopt;
  const uint64_t attempts = parseNumber(text).value_or(0);
  if (attempts < 1 || attempts > kMostAttempts)
    throw Error("AWS_MAX_ATTEMPTS must be from 1 to {}, not `{}`", kMostAttempts, text);
  return static_cast<int>(attempts);
}

} // namespace

S3Url S3Url::parse(std::string_view url) {
  const std::string_view rest = url.substr(std::string_view("s3://").size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  S3Url parsed{std::string(rest.substr(0, slash)),
               std::string(rest.substr(std::min(slash + 1, rest.size())))};
  // What stands in a bucket's place may be a pair of keys, so the message does not repeat it.
  if (!isName(parsed.bucket, "-._"))
    throw Error("an S3 address is s3://BUCKET/KEY, where a bucket's name has only letters, digits "
                "and `-._`; the server and the keys come from the AWS_* variables");
  const std::string prefix = parsed.prefix();
  if (!prefix.empty() && !staysInside(prefix.substr(0, prefix.size() - 1)))
    throw Error("{} has a part that is empty, `.` or `..`", printable(url));
  return parsed;
}

std::string S3Url::prefix() const { return key.empty() || key.ends_with('/') ? key : key + '/'; }

S3Settings S3Settings::fromEnvironment(const std::string& bucket) {
  std::string region = firstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty())
    region = "us-east-1";
  if (!isName(region, "-_"))
    throw Error("AWS_REGION must be a name like eu-west-1, not `{}`", region);
  return {.bucket = bucket,
          .url = bucketUrl(bucket, region),
          .signing = readKeys(region),
          .sessionToken = firstVariable({"AWS_SESSION_TOKEN"}),
          .certificates = firstVariable({"AWS_CA_BUNDLE"}),
          .attempts = readAttempts()};
}

} // namespace tb::runtime::storage
