#include "compiler/transforms/memory_plan.h"

#include "compiler/transforms/storage.h"

using namespace mlir;

namespace tb {

ArenaSpan spanOf(VariableOp variable) {
  return {variable->getAttrOfType<DenseI64ArrayAttr>(kOffsetsAttr)[0],
          byteSize(variable.getType())};
}

ArenaSpan spanOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(viewedValue(value))) {
    auto loop = cast<ScanOp>(argument.getOwner()->getParentOp());
    const unsigned number = argument.getArgNumber();
    const Value whole =
        number < loop.getFirsts().size() ? loop.getResult(number) : loop.getOperand(number);
    return {spanOf(whole).offset, byteSize(value.getType())};
  }
  OpResult storage = storageOf(value);
  auto offsets = storage.getOwner()->getAttrOfType<DenseI64ArrayAttr>(kOffsetsAttr);
  return {offsets[storage.getResultNumber()], byteSize(value.getType())};
}

bool isSlice(Value value) {
  auto loop = dyn_cast<ScanOp>(value.getParentBlock()->getParentOp());
  const Value viewed = viewedValue(value);
  if (!loop || loop.getOverRanks())
    return false;
  if (isa<BlockArgument>(viewed))
    return llvm::is_contained(loop.getSlices(), viewed);
  return llvm::is_contained(loop.getStacks(), resultHolding(viewed));
}

OpResult resultHolding(Value value) {
  for (OpOperand* use : usesThroughViews(value))
    if (isa<YieldOp>(use->getOwner()))
      return use->getOwner()->getParentOp()->getResult(use->getOperandNumber());
  return nullptr;
}

ArenaSpan temporariesOf(ModuleOp module) {
  auto extent = module->getAttrOfType<DenseI64ArrayAttr>(kTemporariesAttr);
  return {extent[0], extent[1]};
}

} // namespace tb
