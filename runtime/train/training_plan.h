#pragma once

#include "runtime/checkpoint/record.h"
#include "runtime/train/session.h"

#include <optional>

namespace tb::runtime {

/// How long training lasts.
struct TrainingPlan {
  int64_t globalBatch = 0;
  int64_t epochSamples = 0;
  int64_t stepsPerEpoch = 0;
  /// The length of the whole recipe, which its schedules stretch to.
  int64_t recipeSteps = 0;
  /// Where to stop. A benchmark that is not given this stops by the clock.
  std::optional<int64_t> steps;

  /// The steps that take a run with this global batch to `position`. Schedules follow this, so they
  /// go on where they were if the batch changes.
  int64_t stepAt(const DataPosition& position) const {
    return (position.epoch + 1) * stepsPerEpoch - position.stepsLeft(globalBatch, epochSamples);
  }
};

/// `data` is null for a benchmark on synthetic input.
int64_t epochSamples(const Session& session, const Split* data);

/// Plans a run that has come as far as `start`, and says in the log what it has planned.
TrainingPlan planTraining(const Session& session, const Split* data, double epochs,
                          const Counters& start);

} // namespace tb::runtime
