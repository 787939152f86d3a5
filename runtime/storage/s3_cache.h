#pragma once

#include "runtime/storage/cache_lock.h"
#include "runtime/storage/retry.h"

#include <filesystem>
#include <string>

namespace tb::runtime::storage {

/// A copy in the cache, which no other run changes while this lives.
struct CachedCopy {
  std::filesystem::path path;
  FileLock inUse;
};

enum class Expect : uint8_t { File, FileOrFolder };

/// Brings the copy of the object at an s3:// URL, or of all objects below it, up to date: it
/// fetches what is new or has changed, and removes what has gone. A copy that was cut off is
/// continued.
CachedCopy fetchFromS3(const std::string& url, Expect expect, const std::filesystem::path& cache,
                       const Patience& patience);

} // namespace tb::runtime::storage
