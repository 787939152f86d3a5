#pragma once

#include "runtime/report/run_directory.h"
#include "runtime/train/update.h"

namespace tb::runtime {

/// Runs a skipped update again, the next of `replay`, and says where its numbers ceased to be
/// finite. That leaves the state of training as it is. All ranks call it.
std::string traceCause(const Session& session, Updater&& replay);

/// Ends a run whose last `skipped` steps, up to `step`, had gradients that were not finite. It
/// saves the weights, which a skipped step leaves as they were, and traces the last step's cause.
/// All ranks call it. `directory` may be null.
[[noreturn]] void failDiverged(const Session& session, Updater&& replay, int64_t step,
                               int64_t skipped, const RunDirectory* directory);

} // namespace tb::runtime
