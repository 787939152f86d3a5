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
    for (OpOperand& use : reached[next].getUses()) {
      Operation* user = use.getOwner();
      const bool isBase = isa<AddAtOp>(user) && use.getOperandNumber() == 0;
      if (user->hasTrait<Pointwise>() || isa<ReshapeOp>(user) || isBase)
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

SmallVector<FusionOp> partsOf(FusionOp fusion) {
  SmallVector<FusionOp> parts(fusion.getBody()->getOps<FusionOp>());
  return parts.empty() ? SmallVector<FusionOp>{fusion} : parts;
}

Operation* producerOf(FusionOp fusion, unsigned result) {
  auto yielded = dyn_cast<OpResult>(yieldedValues(fusion)[result]);
  if (!yielded)
    return fusion;
  auto part = dyn_cast<FusionOp>(yielded.getOwner());
  return part ? producerOf(part, yielded.getResultNumber()) : yielded.getOwner();
}

bool computeAlike(FusionOp a, FusionOp b) {
  return OperationEquivalence::isRegionEquivalentTo(&a.getRegion(), &b.getRegion(),
                                                    OperationEquivalence::IgnoreLocations);
}

bool needsCoordinates(FusionOp fusion) {
  return llvm::any_of(*fusion.getBody(), [](Operation& op) {
    if (auto broadcast = dyn_cast<BroadcastOp>(op))
      return tensorType(broadcast.getInput()).getNumElements() > 1;
    return op.hasTrait<Indexing>() && !isa<ReshapeOp>(op);
  });
}

bool canOverwrite(FusionOp fusion, unsigned operand, unsigned result) {
  Value argument = fusion.getBody()->getArgument(operand);
  Value yielded = yieldedValues(fusion)[result];
  if (auto part = yielded.getDefiningOp<FusionOp>())
    return llvm::all_of(argument.getUses(), [&](OpOperand& use) {
      return use.getOwner() == part &&
             canOverwrite(part, use.getOperandNumber(), cast<OpResult>(yielded).getResultNumber());
    });
  return !yielded.getDefiningOp<ReduceOp>() &&
         tensorType(argument).getNumElements() == tensorType(yielded).getNumElements() &&
         byteSize(argument.getType()) == byteSize(yielded.getType()) && isReadInPlace(argument);
}

} // namespace tb
