#pragma once

#include "compiler/dialect/build.h"

namespace tb {

/// An operand of a matrix product, as it is before any swap of its last two axes.
struct Matrix {
  mlir::Value stored;
  bool isTransposed;
};

/// Looks through a rounding too, which it then builds again.
inline Matrix withoutTranspose(mlir::Value matrix, const TensorBuilder& b) {
  auto cast = matrix.getDefiningOp<CastOp>();
  auto transpose = (cast ? cast.getInput() : matrix).getDefiningOp<TransposeOp>();
  if (!transpose || transpose.getPermutation() != DimsRef(swapLastAxes(allAxes(rankOf(matrix)))))
    return {matrix, false};
  return {b.cast(transpose.getInput(), elementType(matrix)), true};
}

} // namespace tb
