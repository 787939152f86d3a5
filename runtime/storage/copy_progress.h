#pragma once

#include "runtime/report/progress.h"
#include "runtime/storage/download.h"

#include <mutex>
#include <string>

namespace tb::runtime::storage {

/// Shows how far a copy has come. Any thread may count.
class CopyProgress {
public:
  /// Throws if `folder` has no room for the bytes.
  CopyProgress(Log& log, std::string name, const std::filesystem::path& folder, size_t files,
               uint64_t bytes);

  ByteCounter counter();

private:
  void add(int64_t bytes);

  Log& log_;
  std::string name_;
  uint64_t total_;
  std::mutex mutex_;
  int64_t done_ = 0;
  Stopwatch sinceStart_;
  Stopwatch sinceLine_;
};

} // namespace tb::runtime::storage
