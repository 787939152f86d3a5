#pragma once

#include "runtime/checkpoint/checkpoint_file.h"
#include "runtime/report/log.h"
#include "runtime/report/run_files.h"

#include <vector>

namespace tb::runtime {

/// A checkpoint that has been verified.
struct Checkpoint {
  SafetensorsFile file;
  CheckpointRecord record;
};

/// The checkpoints of one run. Each is a file named after its step, and there is no index, so the
/// folder is in order at whatever moment the run is killed.
class CheckpointFolder {
public:
  CheckpointFolder(std::filesystem::path path, Log& log) : path_(std::move(path)), log_(log) {}

  std::filesystem::path pathOf(int64_t step) const { return path_ / checkpointName(step); }

  /// The newest that is whole, with a warning for each newer one. Nothing if there are none at all.
  /// Throws if all are damaged, or if the system cannot open one, which may well be whole.
  std::optional<Checkpoint> openNewest() const;

  /// Readies the folder for a run that has taken `step` steps, and throws if it is not writable.
  /// Checkpoints of later steps are damaged, and are renamed so that they do not count as kept.
  void prepare(int64_t step) const;

  /// Writes a checkpoint, with a few tries, and only then removes all but the newest `keep` and
  /// the record's best.
  void add(const NamedTensors& tensors, const CheckpointRecord& record, int64_t keep) const;

private:
  /// The newest first.
  std::vector<int64_t> steps() const;

  std::filesystem::path path_;
  Log& log_;
};

} // namespace tb::runtime
