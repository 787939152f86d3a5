#pragma once

#include "runtime/report/run_directory.h"
#include "runtime/train/update.h"

namespace tb::runtime {

/// Ends a run whose last `skipped` steps, up to `step`, had gradients that were not finite. It runs
/// the last one again, which is the next of `replay`, to find where that began. It also saves the
/// weights, which a skipped step leaves as they were. All ranks call it. `directory` may be null.
[[noreturn]] void failDiverged(const Session& session, Updater replay, int64_t step,
                               int64_t skipped, const RunDirectory* directory);

} // namespace tb::runtime
