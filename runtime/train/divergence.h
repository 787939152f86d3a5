#pragma once

#include "runtime/report/run_directory.h"
#include "runtime/train/session.h"

namespace tb::runtime {

/// Ends a run whose last `skipped` steps, up to `step`, had gradients that were not finite. It runs
/// the last one again to find where that began, and saves the weights, which a skipped step leaves
/// as they were. All ranks call it, with that step's inputs still in place. `directory` may be
/// null.
[[noreturn]] void failDiverged(const Session& session, int64_t step, int64_t skipped,
                               const RunDirectory* directory);

} // namespace tb::runtime
