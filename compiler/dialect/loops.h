// Ways to build and edit a `tb.scan`.

#pragma once

#include "compiler/dialect/build.h"

#include "llvm/ADT/SetVector.h"

namespace tb {

/// A loop that carries `firsts` unchanged, and has no sequence or stack yet.
ScanOp createLoop(const TensorBuilder& builder, int64_t length, bool isReverse,
                  mlir::ValueRange firsts);

/// Whether the loop's region defines `value`.
bool isInside(ScanOp loop, mlir::Value value);

/// The operands of `op`, and what its regions use from outside it.
llvm::SetVector<mlir::Value> inputsOf(mlir::Operation* op);

/// A turn's slice of `sequence`, which the loop is given if it lacks it.
mlir::Value sliceOf(ScanOp loop, mlir::Value sequence);

/// The sequence of which `value` is the loop's slice, or null.
mlir::Value sequenceOf(ScanOp loop, mlir::Value value);

/// The stack of `value` over all turns. If the loop lacks it, a new op takes the loop's place.
mlir::Value stackOf(ScanOp& loop, mlir::Value value);

/// Drops the results that are not `kept`, and whatever only they need. They must have no uses. A
/// carried tensor stays if one that is kept depends on it.
void keepResults(ScanOp& loop, const llvm::BitVector& kept);

} // namespace tb
