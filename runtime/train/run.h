#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/report/log.h"
#include "runtime/train/options.h"
#include "runtime/train/settings.h"

#include <span>

namespace tb::runtime {

class RemoteFiles;

enum class Outcome : uint8_t {
  Finished,
  /// A signal stopped it, and the same command takes it up.
  Preempted,
};

/// Carries out one rank's part of a run, from the checks at its start to the summary. The run
/// directory is not created until every check has passed.
Outcome run(const Artifact& artifact, const RunOptions& options, std::span<const Setting> settings,
            RemoteFiles& remote, Communicator& communicator, Log& log);

} // namespace tb::runtime
