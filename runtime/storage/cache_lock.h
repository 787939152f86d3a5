#pragma once

#include "runtime/report/file_lock.h"

namespace tb::runtime::storage {

/// A lock, not yet taken, in a folder of the cache. Creates the folder.
FileLock cacheLock(const std::filesystem::path& path, Log& log);

} // namespace tb::runtime::storage
