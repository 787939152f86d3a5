#include "runtime/report/run_directory.h"

#include "runtime/report/metrics_file.h"
#include "runtime/report/tensorboard.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <nlohmann/json.hpp>

#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <fstream>
#include <system_error>
#include <thread>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeightsFile = "weights.safetensors";
constexpr const char* kPredictionsFile = "predictions.jsonl";
constexpr const char* kSummaryFile = "summary.json";
/// A file, because NFS keeps the lock on a folder to one host.
constexpr const char* kLockFile = ".lock";

/// The ranks of a launcher that has been killed take a moment to follow it.
constexpr std::chrono::seconds kLockPatience{3};
constexpr std::chrono::milliseconds kLockPause{50};

bool holdsCheckpoints(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    if (entry.path().extension() == ".safetensors")
      return true;
  return false;
}

/// What `AtomicFile` leaves when it is killed on a file system that has no nameless files.
void removeTemporaries(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    if (entry.path().filename().string().starts_with(".tb-") && entry.path().extension() == ".tmp")
      fs::remove(entry.path(), ignored);
}

} // namespace

std::string toText(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void checkWritable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    throw Error("cannot write {}: it is a folder", path.string());
  const AtomicFile neverCommitted(path);
}

RunDirectory::RunDirectory(fs::path path, Log& log) : path_(std::move(path)), log_(log) {
  std::error_code ignored;
  if (fs::exists(path_ / kLockFile, ignored) || holdsCheckpoints(checkpointsPath()))
    lock();
}

RunDirectory::~RunDirectory() = default;

fs::path RunDirectory::weightsPath() const { return path_ / kWeightsFile; }

fs::path RunDirectory::averagesPath() const { return path_ / "weights_ema.safetensors"; }

fs::path RunDirectory::predictionsPath() const { return path_ / kPredictionsFile; }

fs::path RunDirectory::checkpointsPath() const { return path_ / "checkpoints"; }

void RunDirectory::checkUnused() const {
  std::error_code ignored;
  if (fs::exists(weightsPath(), ignored))
    throw Error("{} already holds the results of a run; choose another --out (--init {} reads "
                "its weights)",
                path_.string(), weightsPath().string());
  for (const char* file : {kPredictionsFile, kSummaryFile})
    if (fs::exists(path_ / file, ignored))
      throw Error("{} already holds the results of a run, in {}; choose another --out",
                  path_.string(), file);
  if (holdsCheckpoints(checkpointsPath()))
    throw Error("{} already holds the checkpoints of a run; choose another --out", path_.string());
}

std::optional<int64_t> RunDirectory::finishedSteps() const {
  std::ifstream file(path_ / kSummaryFile);
  const Json summary = Json::parse(file, nullptr, /*allow_exceptions=*/false);
  std::error_code ignored;
  if (!summary.contains("steps") || !summary["steps"].is_number_integer() ||
      !fs::exists(weightsPath(), ignored))
    return std::nullopt;
  return summary["steps"].get<int64_t>();
}

/// The system drops the lock when its process ends, however that happens.
void RunDirectory::lock() {
  const fs::path path = path_ / kLockFile;
  lock_.reset(std::fopen(path.c_str(), "ae"));
  if (!lock_)
    throw Error("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  while (flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) {
      log_.warn("cannot lock {}: {}; nothing keeps a second job out of this run directory",
                path.string(), std::generic_category().message(errno));
      return;
    }
    if (std::chrono::steady_clock::now() > deadline)
      throw Error("another run is writing to {}; choose another --out", path_.string());
    std::this_thread::sleep_for(kLockPause);
  }
}

void RunDirectory::open() {
  if (!lock_) {
    std::error_code failure;
    fs::create_directories(path_, failure);
    if (failure)
      throw Error("cannot create the run directory {}: {}", path_.string(), failure.message());
    lock();
    // Another job may have come and gone while this one started.
    checkUnused();
  }
  checkWritable(weightsPath());
  removeTemporaries(path_);
  removeTemporaries(checkpointsPath());
  log_.openFile(path_ / "log.txt");
}

void RunDirectory::rewind(int64_t step) {
  std::error_code failure;
  if (fs::remove(path_ / kSummaryFile, failure); failure)
    throw Error("cannot remove {}: {}", (path_ / kSummaryFile).string(), failure.message());
  const fs::path metrics = path_ / "metrics.jsonl";
  if (step == 0 && fs::file_size(metrics, failure) > 0 && !failure)
    log_.warn("the last run in {} ended before its first checkpoint, so this one starts over",
              path_.string());
  metrics_ = std::make_unique<MetricsFile>(metrics, step, log_);
  events_ = std::make_unique<TensorBoardWriter>(path_, step + 1, log_);
}

void RunDirectory::appendMetrics(const Json& metrics) {
  metrics_->append(metrics.at("step"), toText(metrics));
  events_->add(metrics);
}

bool RunDirectory::hasMetrics(int64_t step) const { return metrics_->lastStep() == step; }

void RunDirectory::syncMetrics() const { metrics_->sync(); }

void RunDirectory::writeSummary(const Json& summary) {
  if (metrics_)
    metrics_->flush();
  writeFileAtomically(path_ / kSummaryFile, toText(summary, 2) + '\n');
}

} // namespace tb::runtime
