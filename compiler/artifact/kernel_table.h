#pragma once

#include "compiler/dialect/ops.h"

#include <string>
#include <vector>

namespace tb {

/// The distinct kernels of a module, in order of first use. Fusions that differ only in their
/// operands, offsets and source locations are one kernel, and are compiled once.
class KernelTable {
public:
  explicit KernelTable(mlir::ModuleOp module);

  size_t size() const { return kernels_.size(); }

  /// The first fusion that runs the kernel.
  FusionOp fusion(size_t kernel) const { return kernels_[kernel]; }

  /// Unique, and says what the kernel mostly does: "k12_packed_conv".
  std::string name(size_t kernel) const;

  size_t kernelOf(FusionOp fusion) const { return indices_.at(fusion); }

private:
  std::vector<FusionOp> kernels_;
  llvm::DenseMap<mlir::Operation*, size_t> indices_;
};

/// The op that a fusion is built around, or else the one that gives its first result. For a batch,
/// that of its first part.
mlir::Operation* mainOpOf(FusionOp fusion);

} // namespace tb
