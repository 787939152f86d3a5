#pragma once

#include "runtime/storage/cache_lock.h"
#include "runtime/storage/open_file.h"
#include "runtime/storage/s3_read.h"

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace tb::runtime::storage {

/// Another job has begun to write to the same place.
class TakenOver : public Error {
public:
  using Error::Error;
};

/// A run directory in a bucket, and the local folder in which the run works.
///
/// The object `writer.txt` names the last folder to have written there. If that is this one, it
/// has all that the bucket has and perhaps more, and is kept. If not, the run has gone on
/// elsewhere, and the folder is replaced. A job that finds another's name there stops writing, so
/// of two jobs the later wins, and a dead one holds nothing.
class RunBucket {
public:
  /// Brings the folder up to date, and changes nothing in the bucket.
  RunBucket(const std::string& url, const std::filesystem::path& cache, const Patience& patience);

  const std::filesystem::path& folder() const { return folder_; }

  /// Makes this folder the bucket's writer. Throws if another job has saved there since the folder
  /// was brought up to date, whose progress would be lost.
  void claim();

  /// Whether a file has appeared, been replaced or gone. That some have grown does not count.
  bool hasNews() const;

  /// Makes the bucket hold what the folder does. Whenever that is cut off, the bucket is a run
  /// directory that can be resumed: the metrics go first, the summary last, and files are removed
  /// only once their successors are there. A run that `isStopping` may be killed at any moment, so
  /// its checkpoints do not wait for metrics that are long.
  void upload(bool isStopping);

  /// The size of the files that grow, as they were last uploaded.
  uint64_t growingBytes() const;

  /// Of the checkpoints that the last upload found and did not get to send.
  const std::set<int64_t>& unsentSteps() const { return unsentSteps_; }

  /// Of the newest checkpoint that the bucket is known to have.
  std::optional<int64_t> lastUploadedStep() const;

private:
  std::vector<Object> listFiles();
  void writeName();
  void setAside();
  void restore(const std::vector<Object>& objects);
  bool holdsCopyOf(const std::string& name);
  void checkWriter();
  bool isUploaded(const std::string& name, const OpenFile& file) const;
  void send(const std::string& name, const OpenFile& file);
  void remove(const std::string& name);
  std::map<std::string, OpenFile> openFiles() const;

  S3Url url_;
  std::string prefix_;
  S3Client client_;
  std::filesystem::path home_;
  std::filesystem::path folder_;
  FileLock lock_;
  /// What `writer.txt` says, or is to say, of this folder.
  std::string identity_;
  /// Stands for the checkpoints and results that the bucket had at first.
  std::string saved_;
  /// The files in the bucket, each with the version of the local one that it equals, if any.
  std::map<std::string, std::optional<OpenFile::Version>> uploaded_;
  std::set<int64_t> unsentSteps_;
};

} // namespace tb::runtime::storage
