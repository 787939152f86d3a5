// Reading a bucket. Every function here retries by itself.

#pragma once

#include "runtime/storage/download.h"
#include "runtime/storage/s3_client.h"

#include <optional>
#include <string>
#include <vector>

namespace tb::runtime::storage {

/// The header under which uploads leave their SHA-256, since the ETag of one in parts is no
/// checksum of the whole.
inline constexpr const char* kSha256Header = "x-amz-meta-sha256";

struct Object {
  std::string key;
  uint64_t size = 0;
  /// Changes whenever the contents do.
  std::string etag;
  /// Known only to `findObject`, and only if the uploader left it.
  std::string sha256;
};

enum class Depth : uint8_t { OneLevel, All };

/// The objects whose keys start with `prefix`, in the order of their keys.
std::vector<Object> listObjects(S3Client& client, const std::string& prefix, Depth depth);

/// Nothing if there is no such key, or if its absence is hidden behind `missing`.
std::optional<Object> findObject(S3Client& client, const std::string& key, int missing = NotFound);

/// The contents of a small object, if there is one.
std::optional<std::string> readObject(S3Client& client, const std::string& key);

/// Fails if the object has changed since it was listed.
void downloadObject(S3Client& client, const Object& object, const std::filesystem::path& path,
                    const ByteCounter& count);

/// The MD5 sum of the contents, if the answer's ETag is one.
std::optional<std::string> md5In(const Response& response);

} // namespace tb::runtime::storage
