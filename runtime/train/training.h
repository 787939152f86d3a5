#pragma once

#include "runtime/report/run_directory.h"
#include "runtime/train/inference.h"
#include "runtime/train/session.h"

#include <optional>

namespace tb::runtime {

/// How long training lasts.
struct TrainingPlan {
  int64_t stepsPerEpoch = 0;
  /// The length of the whole recipe, which its schedules stretch to.
  int64_t recipeSteps = 0;
  /// Where to stop. A benchmark that is not given this stops by the clock.
  std::optional<int64_t> steps;
};

/// `data` is null for a benchmark on synthetic input. Says in the log what it has planned.
TrainingPlan planTraining(const Session& session, const Split* data, double epochs);

struct TrainingResult {
  int64_t steps = 0;
  int64_t skippedSteps = 0;
  int64_t samples = 0;
  double samplesPerSecond = 0;
  /// Of the last update that was applied.
  std::optional<double> loss;
  uint64_t bytesSentPerStep = 0;
  /// Of the final weights.
  std::optional<Pass> evaluation;
};

/// Trains on `data`, evaluates on `evalData` after each epoch and at the end, and writes metrics
/// and the final weights to `directory`. Any of the pointers may be null.
TrainingResult train(const Session& session, const TrainingPlan& plan, const Split* data,
                     const Split* evalData, RunDirectory* directory);

} // namespace tb::runtime
