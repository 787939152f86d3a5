#pragma once

#include "runtime/storage/http.h"

#include <optional>
#include <string>
#include <string_view>

namespace tb::runtime::storage {

/// s3://BUCKET/KEY. The key is plain text, in which `%` and `?` mean nothing.
struct S3Url {
  std::string bucket;
  /// May be empty.
  std::string key;

  static S3Url parse(std::string_view url);

  /// The key as the start of those in a folder: empty, or with a final slash.
  std::string prefix() const;
};

/// How to reach a bucket, as the AWS_* variables have it.
struct S3Settings {
  static S3Settings fromEnvironment(const std::string& bucket);

  std::string bucket;
  /// The bucket's own URL, without a final slash.
  std::string url;
  /// Without keys, requests are anonymous.
  std::optional<Signing> signing;
  std::string sessionToken;
  std::string certificates;
  std::optional<int> attempts;
};

} // namespace tb::runtime::storage
