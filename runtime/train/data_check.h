#pragma once

#include "runtime/train/split.h"

namespace tb::runtime {

/// Reads every sample that the run would read, divided among the ranks and their threads, and lists
/// the bad ones. Throws at the end if there are more than the run would skip. Needs no device.
void checkData(const Artifact& artifact, const RunOptions& options, Communicator& communicator,
               Log& log);

} // namespace tb::runtime
