#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tb {

/// For a CPU. Rewrites f32 exp, log, log1p, tanh and erf and the casts of bf16 as arithmetic, so
/// that they stay vectorised, and the math ops that LLVM has no intrinsic for as calls to libm.
mlir::LogicalResult expandMath(mlir::ModuleOp module);

} // namespace tb
