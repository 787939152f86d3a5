#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/train/options.h"
#include "runtime/train/settings.h"

#include <span>

namespace tb::runtime {

/// Throws unless all ranks have the same artifact and settings, and the same value of every option
/// that shapes the arithmetic or the sequence of collectives.
void checkSameLaunch(const Artifact& artifact, const RunOptions& options,
                     std::span<const Setting> settings, Communicator& communicator);

} // namespace tb::runtime
