// The arithmetic of the dialect's pointwise ops, on uniform values and vectors.

#pragma once

#include "compiler/codegen/common/code_builder.h"
#include "compiler/dialect/ops.h"

namespace tb {

/// Applies `op`, which has the Pointwise trait, to elements of its operands.
mlir::Value emitPointwise(CodeBuilder& code, mlir::Operation* op,
                          llvm::ArrayRef<mlir::Value> operands);

mlir::Value emitCompare(CodeBuilder& code, Predicate predicate, mlir::Value lhs, mlir::Value rhs);
/// Neither type is a 16-bit float.
mlir::Value emitCast(CodeBuilder& code, mlir::Value value, mlir::Type element);
mlir::Value emitCombine(CodeBuilder& code, Combiner combiner, mlir::Value lhs, mlir::Value rhs);

/// Combines the lanes of a vector pairwise, into a uniform value.
mlir::Value emitCombineLanes(CodeBuilder& code, Combiner combiner, mlir::Value vector);

/// Whether `lhs` ranks strictly higher in `top_k`, where a NaN is larger than any number.
mlir::Value emitRanksHigher(CodeBuilder& code, mlir::Value lhs, mlir::Value rhs);

/// The uniform value that `combiner` leaves other values unchanged by.
mlir::Value emitIdentity(CodeBuilder& code, Combiner combiner, mlir::Type element);

} // namespace tb
