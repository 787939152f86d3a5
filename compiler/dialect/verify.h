// Checks that several verifiers share. Each reports on `op` when it fails.

#pragma once

#include "compiler/dialect/ops.h"
#include "compiler/dialect/shapes.h"

namespace tb::verify {

inline mlir::LogicalResult shape(mlir::Operation* op, llvm::StringRef what, mlir::Value value,
                                 DimsRef expected) {
  if (shapeOf(value) == expected)
    return mlir::success();
  return op->emitOpError() << "needs " << what << " of shape [" << expected << "], not ["
                           << shapeOf(value) << "]";
}

inline mlir::LogicalResult rank(mlir::Operation* op, llvm::StringRef what, mlir::Value value,
                                int64_t expected) {
  if (rankOf(value) == expected)
    return mlir::success();
  return op->emitOpError() << "needs " << what << " of rank " << expected << ", not "
                           << rankOf(value);
}

/// Each of `values` has the element type of the op's first result.
inline mlir::LogicalResult resultElements(mlir::Operation* op, mlir::ValueRange values) {
  const mlir::Type expected = elementType(op->getResult(0));
  for (const mlir::Value value : values)
    if (elementType(value) != expected)
      return op->emitOpError() << "mixes elements of type " << elementType(value) << " and "
                               << expected;
  return mlir::success();
}

inline mlir::LogicalResult axis(mlir::Operation* op, int64_t axis, int64_t rank) {
  if (axis >= 0 && axis < rank)
    return mlir::success();
  return op->emitOpError() << "has no axis " << axis << " in a tensor of rank " << rank;
}

inline mlir::LogicalResult increasingAxes(mlir::Operation* op, DimsRef axes, int64_t rank) {
  for (const int64_t each : axes)
    if (mlir::failed(axis(op, each, rank)))
      return mlir::failure();
  if (llvm::adjacent_find(axes, std::greater_equal<>()) == axes.end())
    return mlir::success();
  return op->emitOpError() << "needs increasing axes, not [" << axes << "]";
}

inline mlir::LogicalResult count(mlir::Operation* op, llvm::StringRef name, DimsRef values,
                                 int64_t expected) {
  if (std::ssize(values) == expected)
    return mlir::success();
  return op->emitOpError() << "needs " << expected << " values in '" << name << "', not "
                           << values.size();
}

inline mlir::LogicalResult atLeast(mlir::Operation* op, llvm::StringRef name, DimsRef values,
                                   int64_t least) {
  for (const int64_t value : values)
    if (value < least)
      return op->emitOpError() << "needs '" << name << "' of at least " << least << ", not "
                               << value;
  return mlir::success();
}

inline mlir::LogicalResult types(mlir::Operation* op, llvm::StringRef what, mlir::TypeRange actual,
                                 mlir::TypeRange expected) {
  if (actual == expected)
    return mlir::success();
  return op->emitOpError() << "needs " << what << " of types (" << expected << "), not (" << actual
                           << ")";
}

/// `block` takes `arguments` and ends by yielding `results`.
inline mlir::LogicalResult region(mlir::Operation* op, mlir::Block& block,
                                  mlir::TypeRange arguments, mlir::TypeRange results) {
  auto yield = mlir::dyn_cast<YieldOp>(block.back());
  if (!yield)
    return op->emitOpError() << "needs a region that ends in 'tb.yield'";
  return mlir::success(
      mlir::succeeded(types(op, "region arguments", block.getArgumentTypes(), arguments)) &&
      mlir::succeeded(types(op, "yielded values", yield.getOperandTypes(), results)));
}

/// The results are used only as the sequences of loops over the ranks.
inline mlir::LogicalResult gathered(mlir::Operation* op) {
  for (mlir::OpOperand& use : op->getUses()) {
    auto loop = mlir::dyn_cast<ScanOp>(use.getOwner());
    if (!loop || !loop.getOverRanks() ||
        use.getOperandNumber() - loop.getFirsts().size() >= loop.getSequences().size())
      return op->emitOpError() << "gives only sequences for a loop over the ranks";
  }
  return mlir::success();
}

/// What `gather` and `scatter_add` share: `rows` are those of `table` at `indices`.
inline mlir::LogicalResult indexedRows(mlir::Operation* op, mlir::Value table, mlir::Value indices,
                                       mlir::Value rows, int64_t batchRank) {
  if (batchRank < 0 || batchRank >= rankOf(table) || batchRank > rankOf(indices))
    return op->emitOpError() << "cannot have " << batchRank << " batch axes with a table of rank "
                             << rankOf(table) << " and indices of rank " << rankOf(indices);
  const DimsRef tableBatch = shapeOf(table).take_front(batchRank);
  const DimsRef indexBatch = shapeOf(indices).take_front(batchRank);
  if (tableBatch != indexBatch)
    return op->emitOpError() << "has batch axes that differ: [" << tableBatch << "] and ["
                             << indexBatch << "]";
  return mlir::success(
      mlir::succeeded(resultElements(op, {table, rows})) &&
      mlir::succeeded(
          shape(op, "rows", rows, gatherShape(shapeOf(table), shapeOf(indices), batchRank))));
}

} // namespace tb::verify
