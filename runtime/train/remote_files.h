#pragma once

#include "runtime/comm/communicator.h"
#include "runtime/report/log.h"
#include "runtime/train/options.h"

#include <atomic>
#include <memory>
#include <vector>

namespace tb::runtime {

namespace storage {
struct CachedCopy;
class Uploader;
} // namespace storage

/// Stands between a run, which knows only local files, and the options that name servers.
class RemoteFiles {
public:
  explicit RemoteFiles(Log& log);
  ~RemoteFiles();

  /// Returns `options` with paths in the cache for the run directory, which rank 0 fetches, and for
  /// the data, which one rank of each host does.
  RunOptions fetch(RunOptions options, Communicator& communicator);

  /// Rank 0's path for --init. It is apart so that a resumed run does not depend on that server.
  std::filesystem::path fetchWeights(const RunOptions& options, Communicator& communicator);

  // These do nothing unless this is rank 0 and --out is in a bucket.

  /// Called once the run is known to be the right one for its directory.
  void startUploads(Watchdog& watchdog);

  /// Returns once the bucket has all results, or throws.
  void finishUploads(Watchdog& watchdog);

  /// Spends a few seconds on the files of a run that has failed. Any thread may call it.
  void salvage();

private:
  std::filesystem::path fetchData(const std::filesystem::path& data,
                                  const std::filesystem::path& cache, Communicator& communicator);

  Log& log_;
  std::vector<storage::CachedCopy> copies_;
  std::unique_ptr<storage::Uploader> uploader_;
  std::atomic<bool> uploading_ = false;
};

} // namespace tb::runtime
