#include "runtime/report/run_directory.h"

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <system_error>

namespace tb::runtime {
namespace {

constexpr const char* kWeightsFile = "weights.safetensors";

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
    throw Error("{} already holds the weights of a run; choose another --out, and to start from "
                "them add --init {}",
                path.string(), (path / kWeightsFile).string());
}

RunDirectory::RunDirectory(std::filesystem::path path, Log& log) : path_(std::move(path)) {
  std::error_code failure;
  std::filesystem::create_directories(path_, failure);
  if (failure)
    throw Error("cannot create the run directory {}: {}", path_.string(), failure.message());
  checkWritable(weightsPath());
  log.openFile(path_ / "log.txt");
}

std::filesystem::path RunDirectory::weightsPath() const { return path_ / kWeightsFile; }

void RunDirectory::appendMetrics(const Json& metrics) {
  constexpr const char* kMetricsFile = "metrics.jsonl";
  if (!metrics_.is_open())
    metrics_.open(path_ / kMetricsFile);
  if (!(metrics_ << toText(metrics) + '\n' << std::flush))
    throw Error("cannot write {}: {}", (path_ / kMetricsFile).string(),
                std::generic_category().message(errno));
}

void RunDirectory::writeSummary(const Json& summary) const {
  writeFileAtomically(path_ / "summary.json", toText(summary, 2) + '\n');
}

} // namespace tb::runtime
