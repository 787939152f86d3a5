#include "runtime/storage/uploader.h"

#include "runtime/report/log.h"

#include <algorithm>

namespace tb::runtime::storage {
namespace {

using namespace std::chrono_literals;

constexpr auto kScanInterval = 500ms;

constexpr auto kShortestGrowthInterval = 60s;
/// The most that files that grow take of the network, on average.
constexpr uint64_t kGrowthBytesPerSecond = uint64_t{64} << 10;

/// After a failure that has used up its retries, the pause doubles from the first to the longest.
constexpr auto kFirstPause = 1s;
constexpr auto kLongestPause = 60s;

} // namespace

std::chrono::seconds growthInterval(uint64_t bytes) {
  return std::max(kShortestGrowthInterval, std::chrono::seconds(bytes / kGrowthBytesPerSecond));
}

Uploader::Uploader(const std::string& url, const std::filesystem::path& cache, Log& log)
    : url_(url), log_(log), bucket_(url, cache, {log, stop_.get_token()}) {}

Uploader::~Uploader() { finishWithin(0s); }

void Uploader::start(std::function<void()> onTakeover, std::function<bool()> isStopping) {
  bucket_.claim();
  isStopping_ = std::move(isStopping);
  const std::scoped_lock lock(mutex_);
  working_ = true;
  thread_ = std::jthread([this, onTakeover = std::move(onTakeover)] { work(onTakeover); });
}

void Uploader::finish() {
  log_.info("uploading the last results to {}", url_);
  std::unique_lock lock(mutex_);
  finishing_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !working_; });
  if (!failure_.empty())
    throw Error("{}; this run's results are kept in {}", failure_, folder().string());
}

void Uploader::finishWithin(std::chrono::seconds limit) {
  std::unique_lock lock(mutex_);
  finishing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, limit, [&] { return !working_; });
  stop_.request_stop();
}

void Uploader::work(const std::function<void()>& onTakeover) {
  std::string failure;
  try {
    uploadUntilFinishing();
    bucket_.upload(/*isStopping=*/true);
  } catch (const TakenOver& error) {
    failure = error.what();
    onTakeover();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = failure;
  working_ = false;
  changed_.notify_all();
}

void Uploader::uploadUntilFinishing() {
  Clock::time_point due = Clock::now();
  bool failing = false;
  for (Clock::duration wait = kScanInterval; pause(wait);) {
    try {
      if (!failing && Clock::now() < due && !bucket_.hasNews())
        continue;
      bucket_.upload(isStopping_());
      if (std::exchange(failing, false))
        log_.info("uploads to {} have caught up", url_);
      wait = kScanInterval;
      due = Clock::now() + growthInterval(bucket_.growingBytes());
    } catch (const TakenOver&) {
      throw;
    } catch (const std::exception& error) {
      if (!stop_.stop_requested())
        warnOf(error.what(), !std::exchange(failing, true));
      wait = std::clamp<Clock::duration>(2 * wait, kFirstPause, kLongestPause);
    }
  }
}

void Uploader::warnOf(std::string_view failure, bool isFirst) {
  if (isFirst)
    log_.warn("{}; the run goes on, with its files in {}, and will try again", failure,
              folder().string());
  const std::optional<int64_t> last = bucket_.lastUploadedStep();
  for (const int64_t step : bucket_.unsentSteps()) {
    if (step <= warnedStep_)
      continue;
    warnedStep_ = step;
    log_.warn("the checkpoint of step {} is on this machine only, and {} has {}: {}", step, url_,
              last ? fmt::format("none after step {}", *last) : "none", failure);
  }
}

/// False if it is time for the last upload.
bool Uploader::pause(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, time, [&] { return finishing_; });
}

} // namespace tb::runtime::storage
