// Turns a tensor inside a fusion into a function of an index. A back end's loop nest says which
// elements it wants; this computes them from the fusion's operands, with nothing stored between.

#pragma once

#include "compiler/codegen/common/coord.h"
#include "compiler/dialect/ops.h"

#include <optional>

namespace tb {

/// A vector's worth of elements of tensors of one shape, and the values computed there so far.
struct Point {
  Coords coords;
  /// The row-major position, where it is known more simply than from `coords`.
  std::optional<Coord> position;
  /// The lanes that are wanted; null for all. In the others, `coords` may be out of range.
  mlir::Value mask;
  /// If not zero, operands that are read in place are prefetched this many elements further on.
  int64_t lookAhead = 0;
  llvm::SmallDenseMap<mlir::Value, mlir::Value, 8> known = decltype(known)();
};

/// What to ask of the cache, besides a point's `lookAhead`.
enum class Prefetch : uint8_t {
  None,
  /// For a sweep in order: with each vector of a gathered row, that of a later index's row.
  GatheredRows,
  /// Real numbers are prefetched in place of being read, so the result means nothing.
  Only,
};

class ElementEmitter {
public:
  /// `operands` are pointers to the fusion's operands.
  ElementEmitter(CodeBuilder& code, llvm::ArrayRef<mlir::Value> operands,
                 Prefetch prefetch = Prefetch::None)
      : code_(code), math_(code), operands_(operands), prefetch_(prefetch) {}

  /// The elements of `tensor` at `point`: uniform if its coordinates are. A hero's result has to be
  /// in `point.known` already.
  mlir::Value emit(mlir::Value tensor, Point& point);

private:
  using Value = mlir::Value;
  using Reader = llvm::function_ref<Value(Value mask)>;

  Value compute(Value tensor, Point& point);
  Value emitAt(Value tensor, Coords coords, Value mask);
  Value load(mlir::BlockArgument operand, const Point& point);
  Value guard(const Point& point, mlir::Type element, llvm::ArrayRef<Value> conditions,
              Reader inside, CodeBuilder::Producer outside);

  Value emitIndexing(IotaOp op, const Point& point);
  Value emitIndexing(BroadcastOp op, const Point& point);
  Value emitIndexing(ReshapeOp op, const Point& point);
  Value emitIndexing(TransposeOp op, const Point& point);
  Value emitIndexing(ReverseOp op, const Point& point);
  Value emitIndexing(SliceOp op, const Point& point);
  Value emitIndexing(PadOp op, const Point& point);
  Value emitIndexing(ConcatOp op, const Point& point);
  Value emitIndexing(WindowOp op, const Point& point);
  Value emitIndexing(OverlapAddOp op, const Point& point);
  Value emitIndexing(GatherOp op, const Point& point);
  void prefetchLaterRow(GatherOp op, const Point& point);
  Value emitInterleaved(TransposeOp op, const Point& point);
  Value emitPieces(mlir::ValueRange pieces, int64_t axis, const Point& point);

  CodeBuilder& code_;
  CoordMath math_;
  llvm::SmallVector<Value> operands_;
  Prefetch prefetch_;
};

} // namespace tb
