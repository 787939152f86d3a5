// What passes need to know of the entry points that the artifact's schema names.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tb {

inline bool runsOnce(mlir::func::FuncOp entry) {
  return entry.getSymName() == "init" || entry.getSymName() == "init_optimizer";
}

/// Whether the entry point computes the model, and not its first values or its optimizer.
inline bool runsModel(mlir::func::FuncOp entry) {
  return !runsOnce(entry) && entry.getSymName() != "update";
}

} // namespace tb
