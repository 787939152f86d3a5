#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {

Block::BlockArgListType ScanOp::getCarried() {
  return getBody()->getArguments().take_front(getFirsts().size());
}

Block::BlockArgListType ScanOp::getSlices() {
  return getBody()->getArguments().slice(getFirsts().size(), getSequences().size());
}

OperandRange ScanOp::getYielded() { return getBody()->getTerminator()->getOperands(); }

ResultRange ScanOp::getLasts() { return getResults().take_front(getFirsts().size()); }

ResultRange ScanOp::getStacks() { return getResults().drop_front(getFirsts().size()); }

LogicalResult ScanOp::verifyRegions() {
  if (failed(verify::atLeast(*this, "length", getLength(), 1)) ||
      failed(verify::types(*this, "first results", getLasts().getTypes(), getFirsts().getTypes())))
    return failure();
  for (const Value value : llvm::concat<Value>(getSequences(), getStacks()))
    if (rankOf(value) == 0 || shapeOf(value).front() != getLength())
      return emitOpError() << "needs sequences and stacks of length " << getLength() << ", not "
                           << value.getType();
  const auto isGathered = [](Value sequence) {
    return isa_and_present<AllGatherOp, AllGatherWaitOp>(sequence.getDefiningOp());
  };
  if (getOverRanks() && (getLength() != 1 || getReverse() || !getStacks().empty() ||
                         !llvm::all_of(getSequences(), isGathered)))
    return emitOpError() << "over the ranks needs one turn, gathered sequences and no stacks";
  for (Operation& op : *getBody())
    if (isCollective(&op) || isa<StoreOp, GradientOp>(op))
      return op.emitOpError() << "is not allowed in a loop";

  SmallVector<Type> arguments(getFirsts().getTypes());
  SmallVector<Type> yielded = arguments;
  llvm::append_range(arguments, llvm::map_range(getSequences(), sliceType));
  llvm::append_range(arguments, getInvariants().getTypes());
  llvm::append_range(yielded, llvm::map_range(getStacks(), sliceType));
  return verify::region(*this, *getBody(), arguments, yielded);
}

} // namespace tb
