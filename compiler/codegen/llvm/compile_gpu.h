// From a module that the GPU's emitters have filled to PTX. Each function uses the module up.

#pragma once

#include "compiler/codegen/cuda/gpu_level.h"
#include "compiler/codegen/llvm/cuda_toolkit.h"

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace tb::cuda {

/// The optimised LLVM IR, as text. It still calls libdevice's functions, and does not hold them.
mlir::FailureOr<std::string> compileToLlvmText(mlir::ModuleOp module, const GpuLevel& level);

/// In the lowest version of PTX that has the level, so that old drivers take it.
mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp module, const GpuLevel& level,
                                          const Toolkit& toolkit);

} // namespace tb::cuda
