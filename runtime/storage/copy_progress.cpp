#include "runtime/storage/copy_progress.h"

#include "runtime/report/format.h"

namespace tb::runtime::storage {
namespace {

constexpr double kSecondsBetweenLines = 5;

} // namespace

CopyProgress::CopyProgress(Log& log, std::string name, const std::filesystem::path& folder,
                           size_t files, uint64_t bytes)
    : log_(log), name_(std::move(name)), total_(bytes) {
  std::error_code unknown;
  if (const uint64_t free = std::filesystem::space(folder, unknown).available; free < bytes)
    throw Error("cannot copy {} to {}: it needs {}, and {} is free; --cache names another folder",
                name_, folder.string(), formatBytes(bytes), formatBytes(free));
  log.info("copying {} to {}: {}, {}", name_, folder.string(),
           formatCount(static_cast<int64_t>(files), "file"), formatBytes(bytes));
}

ByteCounter CopyProgress::counter() { return std::bind_front(&CopyProgress::add, this); }

void CopyProgress::add(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  done_ += bytes;
  if (sinceLine_.seconds() < kSecondsBetweenLines)
    return;
  sinceLine_ = {};
  const auto rate = static_cast<uint64_t>(static_cast<double>(done_) / sinceStart_.seconds());
  log_.info("copying {}: {} of {}, {}/s", name_, formatBytes(done_), formatBytes(total_),
            formatBytes(rate));
}

} // namespace tb::runtime::storage
