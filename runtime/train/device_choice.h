#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/cuda/gpu.h"
#include "runtime/train/options.h"

#include <optional>

namespace tb::runtime {

/// All ranks choose the same target.
struct DeviceChoice {
  const schema::Target* target = nullptr;
  /// Why, where the user left it open.
  std::string reason;
  /// This rank's, unless the target is a CPU's.
  std::optional<Gpu> gpu;
  /// The ranks on that GPU, this one included.
  std::vector<int> gpuRanks;
  /// Whether any two ranks of the job are on one GPU.
  bool sharesGpus = false;
};

/// Carries out `--device` and `--target`, together with the other ranks.
DeviceChoice chooseDevice(const Artifact& artifact, const RunOptions& options,
                          Communicator& communicator);

} // namespace tb::runtime
