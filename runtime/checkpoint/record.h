// All that a checkpoint holds besides tensors. docs/checkpoints.md describes its JSON.

#pragma once

#include "runtime/data/position.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tb::runtime {

/// Counts of steps and samples stay below this, so that any reader of JSON has them exactly.
inline constexpr int64_t kMaxCount = int64_t{1} << 53;

/// What a run was given, for comparing with the run that takes it up.
struct Launch {
  std::string model;
  /// The artifact's checksum.
  std::string artifact;
  std::string target;
  int ranks = 1;
  int64_t seed = 0;
  /// The samples of all ranks in one update.
  int64_t globalBatch = 1;
  /// The fingerprint of the training data. Empty in a benchmark.
  std::string data;
  int64_t epochSamples = 1;
  /// That of the evaluation data. Empty if there is none, and absent if a record does not say.
  std::optional<std::string> evalData;
  /// By option, with the values as a user would type them.
  std::map<std::string, std::string> settings;
};

/// How far a run has come.
struct Counters {
  /// Updates, skipped ones included.
  int64_t steps = 0;
  int64_t skippedSteps = 0;
  int64_t skippedInARow = 0;
  int64_t samples = 0;
  /// Of the next sample.
  DataPosition position;
  /// Of the last update that was applied and had samples.
  std::optional<double> loss;
  double samplesPerSecond = 0;
  uint64_t bytesSentPerStep = 0;
};

/// The best evaluation so far.
struct Best {
  /// As `--keep-best` gave it, such as "max:top1".
  std::string criterion;
  double value = 0;
  int64_t step = 0;
  /// The fingerprint of the data that it was on. Absent if a record does not say.
  std::optional<std::string> data;
};

struct CheckpointRecord {
  Launch launch;
  Counters counters;
  std::optional<Best> best;
  /// The last update's line for metrics.jsonl, without an evaluation.
  std::string metrics;
  /// The choices of a GPU's libraries, as in a plan file.
  std::map<std::string, std::string> plans;
  /// The samples that could not be read and were skipped.
  std::string badSamples;
};

std::string formatRecord(const CheckpointRecord& record);

/// Throws if a field is missing or out of range.
CheckpointRecord parseRecord(std::string_view text);

} // namespace tb::runtime
