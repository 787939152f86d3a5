#pragma once

#include "runtime/storage/run_bucket.h"

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace tb::runtime::storage {

/// Files that grow are sent whole, so without other news they go only this often.
std::chrono::seconds growthInterval(uint64_t bytes);

/// Uploads a run's files as they appear, on a thread of its own. A failure is tried again later,
/// with a warning at first and for each checkpoint that it holds back.
class Uploader {
public:
  /// Fetches what the bucket already has of the run.
  Uploader(const std::string& url, const std::filesystem::path& cache, Log& log);
  ~Uploader();

  /// Where the run is to write.
  const std::filesystem::path& folder() const { return bucket_.folder(); }

  /// Throws if the bucket cannot be written. Should another job take it over, uploads end, and
  /// `onTakeover` is called on their thread. So is `isStopping`, before each upload.
  void start(std::function<void()> onTakeover, std::function<bool()> isStopping);

  /// Returns once all is uploaded, or throws.
  void finish();

  /// Uploads what it can within `limit`. Any thread may call it.
  void finishWithin(std::chrono::seconds limit);

private:
  using Clock = std::chrono::steady_clock;

  void work(const std::function<void()>& onTakeover);
  void uploadUntilFinishing();
  void warnOf(std::string_view failure, bool isFirst);
  bool pause(Clock::duration time);

  std::string url_;
  Log& log_;
  std::stop_source stop_;
  RunBucket bucket_;
  std::function<bool()> isStopping_;
  /// The newest checkpoint that a warning has named.
  int64_t warnedStep_ = -1;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool working_ = false;
  bool finishing_ = false;
  /// Why the last upload failed.
  std::string failure_;
  std::jthread thread_;
};

} // namespace tb::runtime::storage
