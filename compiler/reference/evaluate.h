// The meaning of single ops, written to be obviously right and not to be fast.

#pragma once

#include "compiler/dialect/ops.h"
#include "compiler/reference/tensor.h"

#include <functional>
#include <optional>

namespace tb::reference {

using Operands = llvm::ArrayRef<const Tensor*>;

/// The result of an op that depends on its operands alone. Nothing, for any other op.
std::optional<Tensor> evaluate(mlir::Operation* op, Operands operands);

/// Takes one element of each operand.
using ScalarFunction = std::function<Scalar(llvm::ArrayRef<Scalar>)>;

/// What a pointwise op does to an element.
ScalarFunction scalarFunction(mlir::Operation* op);

/// Sums or takes the extreme of two elements of type `element`.
Scalar combine(Combiner combiner, mlir::Type element, Scalar lhs, Scalar rhs);

/// For `gather` and `scatter_add`: the index into the table that goes with `index` into the rows.
/// Nothing, if it lies outside the table.
std::optional<Dims> tableIndex(DimsRef index, const Tensor& indices, DimsRef table,
                               int64_t batchRank);

// The families that `evaluate` chooses among.
Tensor evaluatePointwise(mlir::Operation* op, Operands operands);
Tensor evaluateIndexing(mlir::Operation* op, Operands operands);
std::optional<Tensor> evaluateReduction(mlir::Operation* op, Operands operands);

std::optional<Tensor> evaluateContraction(mlir::Operation* op, Operands operands);

/// `value` as a 16-bit float would hold it. In the other types the interpreter keeps all of an f64.
double rounded(double value, mlir::Type element);

} // namespace tb::reference
