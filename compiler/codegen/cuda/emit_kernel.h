#pragma once

#include "compiler/codegen/common/kernel_info.h"
#include "compiler/codegen/cuda/gpu_level.h"
#include "compiler/dialect/ops.h"

namespace tb::cuda {

/// Adds the `gpu.func` called `name` that computes `fusion` to a module from `createKernelModule`.
/// A library call adds nothing. A result may share its memory with an operand where `canOverwrite`
/// allows it.
mlir::FailureOr<KernelInfo> emitKernel(FusionOp fusion, llvm::StringRef name, const GpuLevel& level,
                                       mlir::ModuleOp module);

} // namespace tb::cuda
