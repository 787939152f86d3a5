#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/device/device.h"
#include "runtime/report/log.h"
#include "runtime/train/memory_check.h"
#include "runtime/train/options.h"
#include "runtime/train/thread_plan.h"

#include <memory>

namespace tb::runtime {

/// Where a rank runs: the only part of a run that knows one kind of device from another.
class Placement {
public:
  /// Chooses the code and the threads, together with the other ranks.
  Placement(const Artifact& artifact, const RunOptions& options, Communicator& communicator,
            Log& log);

  const schema::Target& target() const { return target_; }
  const ThreadPlan& threads() const { return threads_; }

  /// Checks that the ranks of this host fit in its memory, each with what it needs `besides` the
  /// device, and only then allocates.
  std::unique_ptr<Device> createDevice(const MemoryNeed& besides) const;

private:
  const Artifact& artifact_;
  const RunOptions& options_;
  Communicator& communicator_;
  Log& log_;
  const schema::Target& target_;
  ThreadPlan threads_;
};

} // namespace tb::runtime
