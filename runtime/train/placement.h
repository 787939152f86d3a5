#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/cuda/plan_file.h"
#include "runtime/device/device.h"
#include "runtime/report/log.h"
#include "runtime/train/device_choice.h"
#include "runtime/train/memory_check.h"
#include "runtime/train/options.h"
#include "runtime/train/thread_plan.h"

#include <memory>

namespace tb::runtime {

/// Where a rank runs: the only part of a run that knows one kind of device from another.
class Placement {
public:
  /// Chooses the device, the code and the threads, together with the other ranks.
  Placement(const Artifact& artifact, const RunOptions& options, Communicator& communicator,
            Log& log);

  const ThreadPlan& threads() const { return threads_; }

  /// What a rank needs on its GPU, if it has one.
  std::optional<uint64_t> gpuMemoryBytes() const;

  /// Checks that the ranks of this host fit in its memory, each with what it needs `besides` the
  /// device, and only then allocates. A GPU follows `plans`, and adds those that it has to choose.
  std::unique_ptr<Device> createDevice(const MemoryNeed& besides, cuda::Choices& plans) const;

  /// The CPU that `--verify` compares the device with. `createDevice` has counted its memory.
  std::unique_ptr<Device> createReference() const;

private:
  MemoryNeed hostNeed() const;
  std::vector<Variable> prefetchedVariables() const;
  std::unique_ptr<Device> createGpuDevice(cuda::Choices& plans) const;

  const Artifact& artifact_;
  const RunOptions& options_;
  Communicator& communicator_;
  Log& log_;
  DeviceChoice choice_;
  ThreadPlan threads_;
};

} // namespace tb::runtime
