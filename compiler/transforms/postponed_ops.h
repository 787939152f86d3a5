#pragma once

#include "mlir/IR/Operation.h"

namespace tb {

/// The ops that a pass has put off, while it reorders a block, until another op needs them.
/// Ops are handed back in the order in which they were added.
class PostponedOps {
public:
  void add(mlir::Operation* op) { tickets_[op] = nextTicket_++; }

  bool defines(mlir::Value value) const { return tickets_.contains(value.getDefiningOp()); }

  /// Removes the ops that `op` depends on, directly or through each other.
  llvm::SmallVector<mlir::Operation*> takeNeededBy(mlir::Operation* op);

  llvm::SmallVector<mlir::Operation*> takeAll();

private:
  llvm::DenseMap<mlir::Operation*, size_t> tickets_;
  size_t nextTicket_ = 0;
};

} // namespace tb
