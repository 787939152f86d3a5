// Keeps sparse vectors from being written out in full.

#include "compiler/transforms/simplify_rules.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tb {
namespace {

/// The op that makes `value` by adding to zeros, or null.
AddAtOp asSparse(Value value) {
  auto op = value.getDefiningOp<AddAtOp>();
  const bool startsAtZero =
      op && (matchPattern(op.getBase(), m_AnyZeroFloat()) || matchPattern(op.getBase(), m_Zero()));
  return startsAtZero ? op : nullptr;
}

/// x + add_at(0, i, v) => add_at(x, i, v)
Value addSparse(AddOp op, const TensorBuilder& b) {
  for (const unsigned side : {1, 0})
    if (AddAtOp sparse = asSparse(op->getOperand(side)))
      return b.create<AddAtOp>(op.getType(), op->getOperand(1 - side), sparse.getIndices(),
                               sparse.getValues());
  return {};
}

/// x - add_at(0, i, v) => add_at(x, i, -v)
Value subtractSparse(SubOp op, const TensorBuilder& b) {
  AddAtOp sparse = asSparse(op.getRhs());
  if (!sparse)
    return {};
  return b.create<AddAtOp>(op.getType(), op.getLhs(), sparse.getIndices(),
                           b.neg(sparse.getValues()));
}

} // namespace

void addSelectionRules(SimplifyRules& rules) { rules.add(addSparse, subtractSparse); }

} // namespace tb
