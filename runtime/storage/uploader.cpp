#include "runtime/storage/uploader.h"

#include "runtime/report/log.h"

#include <algorithm>

namespace tb::runtime::storage {
namespace {

using namespace std::chrono_literals;

constexpr auto kScanInterval = 500ms;

/// Files that grow are sent whole, so without other news they go only this often.
constexpr auto kGrowthInterval = 60s;

/// After a failure that has used up its retries, the pause doubles from the first to the longest.
constexpr auto kFirstPause = 1s;
constexpr auto kLongestPause = 60s;

} // namespace

Uploader::Uploader(const std::string& url, const std::filesystem::path& cache, Log& log)
    : url_(url), log_(log), bucket_(url, cache, {log, stop_.get_token()}) {}

Uploader::~Uploader() { finishWithin(0s); }

void Uploader::start(std::function<void()> onTakeover) {
  bucket_.claim();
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
    bucket_.upload();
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
      bucket_.upload();
      if (std::exchange(failing, false))
        log_.info("uploads to {} have caught up", url_);
      wait = kScanInterval;
      due = Clock::now() + kGrowthInterval;
    } catch (const TakenOver&) {
      throw;
    } catch (const std::exception& error) {
      if (!std::exchange(failing, true) && !stop_.stop_requested())
        log_.warn("{}; the run goes on, with its files in {}, and will try again", error.what(),
                  folder().string());
      wait = std::clamp<Clock::duration>(2 * wait, kFirstPause, kLongestPause);
    }
  }
}

/// False if it is time for the last upload.
bool Uploader::pause(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, time, [&] { return finishing_; });
}

} // namespace tb::runtime::storage
