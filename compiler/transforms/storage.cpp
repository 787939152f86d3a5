#include "compiler/transforms/storage.h"

using namespace mlir;

namespace tb {

OpResult storageOf(Value value) {
  auto result = cast<OpResult>(viewedValue(value));
  while (isCollective(result.getOwner()))
    result = cast<OpResult>(viewedValue(result.getOwner()->getOperand(result.getResultNumber())));
  return result;
}

SmallVector<OpOperand*> usesThroughViews(Value value) {
  SmallVector<OpOperand*> uses;
  SmallVector<Value> views = {value};
  while (!views.empty()) {
    for (OpOperand& use : views.pop_back_val().getUses()) {
      if (auto view = dyn_cast<ReshapeOp>(use.getOwner()))
        views.push_back(view.getResult());
      else
        uses.push_back(&use);
    }
  }
  return uses;
}

bool isPersistent(Value value) {
  Operation* source = viewedValue(value).getDefiningOp();
  return !source || isa<LoadOp, ConstantOp>(source);
}

bool isStored(Value value) {
  return llvm::any_of(usesThroughViews(value), [](OpOperand* use) {
    auto sum = dyn_cast<AllReduceOp>(use->getOwner());
    return sum ? isStored(sum.getResult()) : isa<StoreOp>(use->getOwner());
  });
}

SetVector<Value> valuesReadBy(Operation* op) {
  SetVector<Value> values;
  if (!isa<ReshapeOp>(op))
    for (Value operand : op->getOperands())
      values.insert(viewedValue(operand));
  return values;
}

} // namespace tb
