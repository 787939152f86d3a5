#pragma once

#include "compiler/codegen/cpu/partial_results.h"

namespace tb::cpu {

/// Produces all of a fusion's results in one sweep over their common shape: it stores the plain
/// ones and accumulates the reductions. It is the body of a loop kernel and a hero's epilogue.
class ResultWriter {
public:
  /// Each element of a reduction is accumulated in `parts` pieces.
  ResultWriter(KernelBuilder& kernel, int64_t parts);

  /// Starts sums whose lanes are the elements in `columns` after `offset` of the result.
  void beginColumns(mlir::Value part, const Coord& offset, const Block& columns);
  /// `column` lies in the block that was begun.
  void writeColumns(Point& point, const Coord& column);

  /// Starts sums in registers.
  void beginRow();
  void writeRow(Point& point);
  /// Ends them, where all lanes belong to one element of the result.
  void endRow(mlir::Value part, const Coord& element);
  /// Ends them, where the lanes are separate elements.
  void endLanes(mlir::Value part, const Coord& elements, mlir::Value mask);

  /// Adds what has to follow the sweep.
  void finish() { PartialResult::combine(kernel_, partials_); }

private:
  llvm::SmallVector<mlir::Value> storeAndGetTerms(Point& point);

  KernelBuilder& kernel_;
  llvm::SmallVector<std::pair<unsigned, mlir::Value>> plain_;
  // One entry for each reduction.
  llvm::SmallVector<PartialResult> partials_;
  llvm::SmallVector<mlir::Value> inputs_;
  llvm::SmallVector<mlir::Value> accumulators_;
};

} // namespace tb::cpu
