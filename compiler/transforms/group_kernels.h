// Decides which of the values in memory are computed by the same kernel.

#pragma once

#include "compiler/transforms/materialize.h"

namespace tb {

struct KernelGroup {
  /// The ops whose results the kernel produces, in program order.
  llvm::SmallVector<mlir::Operation*> roots;
  /// The root at whose place the kernel can run.
  mlir::Operation* anchor = nullptr;
};

/// Covers every computed value in memory with a group. Roots share a group where they sweep the
/// same shape and one reads the other or both read the same tensor, so that it is read once.
llvm::SmallVector<KernelGroup> groupKernels(mlir::Block& block, const Materialization& memory);

} // namespace tb
