#pragma once

#include "runtime/train/training_plan.h"

namespace tb::runtime {

/// Carries out `--verify`: runs every entry point on the session's GPU and on `cpu`, each time from
/// the same state, and throws where they first part. The GPU holds the state to start from. `data`
/// is null for synthetic input.
void verify(const Session& session, Device& cpu, const TrainingPlan& plan, const Split* data);

} // namespace tb::runtime
