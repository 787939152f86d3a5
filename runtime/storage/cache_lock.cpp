#include "runtime/storage/cache_lock.h"

#include "runtime/support/error.h"

namespace tb::runtime::storage {

FileLock cacheLock(const std::filesystem::path& path, Log& log) try {
  std::error_code failure;
  if (std::filesystem::create_directories(path.parent_path(), failure); failure)
    throw Error("cannot write {}: {}", path.string(), failure.message());
  return {path, log};
} catch (const Error& error) {
  throw Error("{}; --cache names another folder", error.what());
}

} // namespace tb::runtime::storage
