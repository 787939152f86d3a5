// A matrix product that is thin uses each element of its large operand or result once, so it has
// nothing to gain from tiles or a library. As plain arithmetic it fuses with its neighbours.

#include "compiler/transforms/matrices.h"
#include "compiler/transforms/simplify_rules.h"

using namespace mlir;

namespace tb {
namespace {

/// A row or a column, repeated so that it runs along `axis` of a matrix.
Value spread(const TensorBuilder& b, Value vector, DimsRef shape, int64_t axis, Type element) {
  return b.broadcast(b.reshape(b.cast(vector, element), {shape[axis]}), shape, {axis});
}

/// matmul(column, row) => broadcast(column) * broadcast(row)
/// matmul(a, column)   => sum(a * broadcast(column))
Value simplifyMatmul(MatmulOp op, const TensorBuilder& b) {
  if (rankOf(op) != 2)
    return {};
  const DimsRef shape = shapeOf(op);
  const Type element = isNarrow(elementType(op)) ? b.builder().getF32Type() : elementType(op);
  if (shapeOf(op.getLhs())[1] == 1) {
    const Value column = spread(b, op.getLhs(), shape, 0, element);
    return b.cast(b.mul(column, spread(b, op.getRhs(), shape, 1, element)), elementType(op));
  }
  if (shape[1] != 1)
    return {};
  const Matrix lhs = withoutTranspose(op.getLhs(), b);
  const int64_t axis = lhs.isTransposed ? 0 : 1;
  const Value factors = spread(b, op.getRhs(), shapeOf(lhs.stored), axis, element);
  const Value sums = b.sum(b.mul(b.cast(lhs.stored, element), factors), {axis});
  return b.cast(b.reshape(sums, shape), elementType(op));
}

} // namespace

void addProductRules(SimplifyRules& rules) { rules.add(simplifyMatmul); }

} // namespace tb
