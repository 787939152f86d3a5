#include "runtime/checkpoint/checkpoint_folder.h"

#include "runtime/report/run_directory.h"
#include "runtime/support/system_error.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Between the tries of a write. They are short, because a preempted job has little time left.
constexpr std::chrono::milliseconds kPauses[] = {250ms, 1000ms};

} // namespace

std::vector<int64_t> CheckpointFolder::steps() const {
  std::vector<int64_t> steps;
  std::error_code failure;
  for (fs::directory_iterator entry(path_, failure), end; entry != end; entry.increment(failure))
    if (const std::optional<int64_t> step = stepOfCheckpoint(entry->path().filename().string()))
      steps.push_back(*step);
  // A folder that cannot be listed must not pass for an empty one.
  if (failure && failure != std::errc::no_such_file_or_directory &&
      failure != std::errc::not_a_directory)
    throw Error("cannot list {}: {}", path_.string(), failure.message());
  std::ranges::sort(steps, std::greater());
  return steps;
}

std::optional<Checkpoint> CheckpointFolder::openNewest() const {
  const std::vector<int64_t> candidates = steps();
  for (const int64_t step : candidates) {
    try {
      SafetensorsFile file(pathOf(step));
      CheckpointRecord record = verifyCheckpoint(file);
      if (record.counters.steps != step)
        throw Error("{} holds step {}, and has been renamed", file.path().string(),
                    record.counters.steps);
      return Checkpoint{std::move(file), std::move(record)};
    } catch (const UnknownCheckpointVersion&) {
      throw;
    } catch (const SystemError& error) {
      throw Error("cannot resume: {}; the checkpoint may be whole, so it is left as it is",
                  error.what());
    } catch (const Error& error) {
      if (step == candidates.back())
        throw Error("cannot resume: {}, and there is no older checkpoint; to start over, choose "
                    "another --out",
                    error.what());
      log_.warn("{}; trying the checkpoint before it", error.what());
    }
  }
  return std::nullopt;
}

void CheckpointFolder::prepare(int64_t step) const {
  std::error_code failure;
  if (fs::create_directory(path_, failure); failure)
    throw Error("cannot create {}: {}", path_.string(), failure.message());
  checkWritable(pathOf(step));
  for (const int64_t later : steps()) {
    if (later <= step)
      break;
    const std::string path = pathOf(later).string();
    if (fs::rename(path, path + ".damaged", failure); failure)
      throw Error("cannot rename {}: {}", path, failure.message());
    log_.info("{0} is now {0}.damaged", path);
  }
}

void CheckpointFolder::add(const NamedTensors& tensors, const CheckpointRecord& record,
                           int64_t keep) const {
  for (const auto* pause = std::begin(kPauses);; ++pause) {
    try {
      writeCheckpoint(pathOf(record.counters.steps), tensors, record);
      break;
    } catch (const Error& error) {
      if (pause == std::end(kPauses))
        throw;
      log_.warn("{}; trying again", error.what());
      std::this_thread::sleep_for(*pause);
    }
  }
  for (const int64_t step : steps()) {
    if (keep-- > 0 || (record.best && record.best->step == step))
      continue;
    std::error_code failure;
    if (fs::remove(pathOf(step), failure); failure)
      log_.warn("cannot remove {}: {}", pathOf(step).string(), failure.message());
  }
}

} // namespace tb::runtime
