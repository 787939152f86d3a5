#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/options.h"
#include "runtime/cuda/plan_file.h"
#include "runtime/device/device.h"
#include "runtime/device/entries.h"

#include <memory>

namespace tb::runtime {

class Communicator;
class Log;

/// One rank's part in a job on GPUs.
struct CudaJob {
  Gpu gpu;
  /// A transport that is still `Auto` means NCCL, if there are several ranks.
  CudaOptions options;
  /// The variables that `prefetch` may be given. Each takes its size again on the GPU and on the
  /// host.
  std::vector<Variable> prefetched;
  Communicator& communicator;
  Log& log;
  Batches batches = Batches::One;
  /// If not null: plans that take precedence over the plan file's. Rank 0 adds those that it uses.
  cuda::Choices* plans = nullptr;
};

/// Loads a CUDA target of a verified artifact, reserves all its memory and chooses its plans. All
/// ranks call it together. The artifact and the communicator must outlive the device.
std::unique_ptr<Device> createCudaDevice(const schema::Target& target, const CudaJob& job);

/// The same on the first GPU, as the only rank, and in silence.
std::unique_ptr<Device> createCudaDevice(const schema::Target& target,
                                         const CudaOptions& options = {});

} // namespace tb::runtime
