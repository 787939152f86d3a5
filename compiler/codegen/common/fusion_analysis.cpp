#include "compiler/codegen/common/fusion_analysis.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tb {
namespace {

bool isHero(Operation* op) {
  return !op->hasTrait<Pointwise>() && !op->hasTrait<Indexing>() && !isa<ConstantOp, YieldOp>(op);
}

/// Whether every path from `argument` to the end of the kernel keeps row-major positions.
bool isReadInPlace(Value argument) {
  llvm::SetVector<Value> reached;
  reached.insert(argument);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Operation* user : reached[next].getUsers()) {
      if (user->hasTrait<Pointwise>() || isa<ReshapeOp>(user))
        reached.insert(user->getResult(0));
      else if (!isa<YieldOp, ReduceOp>(user))
        return false;
    }
  }
  return true;
}

} // namespace

OperandRange yieldedValues(FusionOp fusion) {
  return fusion.getBody()->getTerminator()->getOperands();
}

Operation* findHero(FusionOp fusion) {
  Operation* hero = nullptr;
  for (Operation& op : *fusion.getBody())
    if (isHero(&op) && (!hero || !isa<ReduceOp>(op)))
      hero = &op;
  return hero;
}

bool canOverwrite(FusionOp fusion, unsigned operand, unsigned result) {
  Value argument = fusion.getBody()->getArgument(operand);
  Value yielded = yieldedValues(fusion)[result];
  return !yielded.getDefiningOp<ReduceOp>() &&
         tensorType(argument).getNumElements() == tensorType(yielded).getNumElements() &&
         byteSize(argument.getType()) == byteSize(yielded.getType()) && isReadInPlace(argument);
}

} // namespace tb
