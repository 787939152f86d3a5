#include "runtime/report/run_directory.h"

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <nlohmann/json.hpp>

#include <sys/file.h>

#include <cerrno>
#include <system_error>

namespace tb::runtime {
namespace {

constexpr const char* kWeightsFile = "weights.safetensors";
constexpr const char* kPredictionsFile = "predictions.jsonl";
constexpr const char* kSummaryFile = "summary.json";

} // namespace

std::string toText(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void checkWritable(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw Error("cannot write {}: it is a folder", path.string());
  const AtomicFile neverCommitted(path);
}

void RunDirectory::checkUnused(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path / kWeightsFile, ignored))
    throw Error("{} already holds the results of a run; choose another --out (--init {} reads "
                "its weights)",
                path.string(), (path / kWeightsFile).string());
  for (const char* file : {kPredictionsFile, kSummaryFile})
    if (std::filesystem::exists(path / file, ignored))
      throw Error("{} already holds the results of a run, in {}; choose another --out",
                  path.string(), file);
}

RunDirectory::RunDirectory(std::filesystem::path path, Log& log) : path_(std::move(path)) {
  std::error_code failure;
  std::filesystem::create_directories(path_, failure);
  if (failure)
    throw Error("cannot create the run directory {}: {}", path_.string(), failure.message());
  // Where the file system has no locks, the run goes on without one.
  lock_.reset(opendir(path_.c_str()));
  if (lock_ && flock(dirfd(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("another run is writing to {}; choose another --out", path_.string());
  checkUnused(path_);
  checkWritable(weightsPath());
  log.openFile(path_ / "log.txt");
}

std::filesystem::path RunDirectory::weightsPath() const { return path_ / kWeightsFile; }

std::filesystem::path RunDirectory::predictionsPath() const { return path_ / kPredictionsFile; }

void RunDirectory::appendMetrics(const Json& metrics) {
  const std::filesystem::path path = path_ / "metrics.jsonl";
  if (!metrics_.is_open())
    metrics_.open(path);
  const std::string line = toText(metrics) + '\n';
  if (metrics_ << line << std::flush) {
    metricsBytes_ += line.size();
    return;
  }
  const std::string cause = std::generic_category().message(errno);
  // Readers must not find half a line.
  metrics_.close();
  std::error_code ignored;
  std::filesystem::resize_file(path, metricsBytes_, ignored);
  throw Error("cannot write {}: {}", path.string(), cause);
}

void RunDirectory::writeSummary(const Json& summary) const {
  writeFileAtomically(path_ / kSummaryFile, toText(summary, 2) + '\n');
}

} // namespace tb::runtime
