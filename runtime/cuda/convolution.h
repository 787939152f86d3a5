#pragma once

#include "runtime/artifact/schema_generated.h"
#include "runtime/cuda/cudnn.h"
#include "runtime/cuda/plan.h"

#include <variant>

namespace tb::runtime::cuda {

/// The GPU to plan for: the one behind a handle, or one that a device-properties descriptor
/// describes. Plans for the second kind cannot run.
using CudnnDevice = std::variant<cudnnHandle_t, Descriptor>;

Problem convolutionProblem(const schema::Convolution& call, const CudnnDevice& device,
                           const CallSite& site);

} // namespace tb::runtime::cuda
