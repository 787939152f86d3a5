// Moves the state of training between the devices of all ranks and the tensors of a checkpoint.
//
// A checkpoint holds each parameter, model state and optimizer state under its own name. Where each
// rank has its own value, the tensor has a further first axis, the rank.

#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/device/device.h"
#include "runtime/support/safetensors.h"

namespace tb::runtime {

/// A copy of the state on rank 0's host, which a thread can write out while training goes on.
class Snapshot {
public:
  /// What the constructor allocates on this rank.
  static uint64_t memoryBytes(const Artifact& artifact, const Communicator& communicator);

  /// Reserves and touches the memory, so that taking a snapshot is only a copy.
  Snapshot(const Artifact& artifact, Communicator& communicator);

  /// All ranks call it together, between two updates.
  void take(Device& device);

  /// Complete on rank 0 only.
  const NamedTensors& tensors() const { return tensors_; }

private:
  Communicator& communicator_;
  std::vector<std::pair<Variable, std::vector<std::byte>>> copies_;
  NamedTensors tensors_;
};

/// Throws, with names and shapes, unless `tensors`, which `savedRanks` ranks wrote, are the state
/// of the artifact's model.
void checkSameModel(const Artifact& artifact, const NamedTensors& tensors, int savedRanks,
                    int ranks);

/// Writes rank 0's `tensors`, which have passed `checkSameModel`, to the devices of all ranks. If
/// the number of ranks has changed, or the shape of their own state, as with another batch, that
/// state stays as it is; the result names those variables.
std::vector<std::string> restoreState(const Artifact& artifact, const NamedTensors& tensors,
                                      int savedRanks, Device& device, Communicator& communicator);

} // namespace tb::runtime
