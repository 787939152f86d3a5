#include "compiler/dialect/loops.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tb {
namespace {

/// Moves the region to a new op that has `firsts`, `sequences` and a result for each yielded value.
/// The `kept` results of the old op are the first of the new one's.
ScanOp rebuild(ScanOp old, ValueRange firsts, ValueRange sequences, const BitVector& kept) {
  SmallVector<Type> types(firsts.getTypes());
  for (const Value slice : old.getYielded().drop_front(firsts.size()))
    types.push_back(stackType(slice, old.getLength()));
  OpBuilder builder(old);
  auto loop = ScanOp::create(builder, old.getLoc(), types, firsts, sequences, old.getInvariants(),
                             old.getLength(), old.getReverse(), old.getOverRanks());
  loop.getRegion().takeBody(old.getRegion());
  for (auto [position, number] : llvm::enumerate(kept.set_bits()))
    old.getResult(number).replaceAllUsesWith(loop.getResult(position));
  old.erase();
  return loop;
}

/// The values of the region that the `kept` results depend on, in any turn.
DenseSet<Value> findNeeded(ScanOp loop, const BitVector& kept) {
  SetVector<Value> needed;
  for (const unsigned number : kept.set_bits())
    needed.insert(number < loop.getFirsts().size() ? loop.getCarried()[number]
                                                   : loop.getYielded()[number]);
  for (size_t next = 0; next < needed.size(); ++next) {
    const Value value = needed[next];
    if (!isInside(loop, value))
      continue;
    if (Operation* op = value.getDefiningOp())
      needed.insert_range(inputsOf(op));
    else if (const unsigned number = cast<BlockArgument>(value).getArgNumber();
             number < loop.getFirsts().size())
      needed.insert(loop.getYielded()[number]);
  }
  return {needed.begin(), needed.end()};
}

} // namespace

ScanOp createLoop(const TensorBuilder& builder, int64_t length, bool isReverse, ValueRange firsts) {
  OpBuilder inside = builder.builder();
  auto loop = ScanOp::create(inside, builder.loc(), firsts.getTypes(), firsts, ValueRange(),
                             ValueRange(), length, isReverse);
  Block* body = inside.createBlock(&loop.getRegion(), {}, firsts.getTypes(),
                                   SmallVector<Location>(firsts.size(), builder.loc()));
  YieldOp::create(inside, builder.loc(), body->getArguments());
  return loop;
}

bool isInside(ScanOp loop, Value value) {
  return loop.getRegion().isAncestor(value.getParentRegion());
}

SetVector<Value> inputsOf(Operation* op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

Value sliceOf(ScanOp loop, Value sequence) {
  for (auto [known, slice] : llvm::zip_equal(loop.getSequences(), loop.getSlices()))
    if (known == sequence)
      return slice;
  const Value slice = loop.getBody()->insertArgument(
      loop.getFirsts().size() + loop.getSequences().size(), sliceType(sequence), loop.getLoc());
  loop.getSequencesMutable().append(sequence);
  return slice;
}

Value sequenceOf(ScanOp loop, Value value) {
  for (auto [sequence, slice] : llvm::zip_equal(loop.getSequences(), loop.getSlices()))
    if (slice == value)
      return sequence;
  return {};
}

Value stackOf(ScanOp& loop, Value value) {
  if (const Value sequence = sequenceOf(loop, value))
    return sequence;
  for (const OpResult stack : loop.getStacks())
    if (loop.getYielded()[stack.getResultNumber()] == value)
      return stack;
  cast<YieldOp>(loop.getBody()->back()).getValuesMutable().append(value);
  loop =
      rebuild(loop, loop.getFirsts(), loop.getSequences(), BitVector(loop.getNumResults(), true));
  return loop.getResults().back();
}

void keepResults(ScanOp& loop, const BitVector& kept) {
  const DenseSet<Value> needed = findNeeded(loop, kept);
  Block* body = loop.getBody();
  BitVector results = kept;
  BitVector unusedArguments(body->getNumArguments());
  SmallVector<Value> firsts;
  SmallVector<Value> sequences;
  for (const BlockArgument argument :
       llvm::concat<BlockArgument>(loop.getCarried(), loop.getSlices())) {
    const unsigned number = argument.getArgNumber();
    const bool isCarried = number < loop.getFirsts().size();
    if (!needed.contains(argument)) {
      unusedArguments.set(number);
      continue;
    }
    (isCarried ? firsts : sequences).push_back(loop.getOperand(number));
    if (isCarried)
      results.set(number);
  }

  body->back().eraseOperands(BitVector(results).flip());
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (op.use_empty() && !isa<YieldOp>(op))
      op.erase();
  body->eraseArguments(unusedArguments);
  loop = rebuild(loop, firsts, sequences, results);
}

} // namespace tb
