// Moves out of loops what need not be done in each turn.
//
//   scan { f(w) }                    =>  v = f(w); scan { v }
//   scan over x { matmul(x[t], w) }  =>  y = matmul(x, w); scan over y { y[t] }
//   scan { s += matmul(a, b) }       =>  A, B = scan { a, b }; s + matmul(A, B)
//
// The second is a recurrent layer's projection of its input, and the third the gradient of its
// weights. In the loop each would be a product of a few rows, which reads or writes all the
// weights in every turn. Outside it they are one large product.
//
// Requires: fusion has not run.
// Ensures:  every op in a loop depends on the turn, and is needed. A sum over the turns may be
//           taken in another order.

#include "compiler/dialect/loops.h"
#include "compiler/transforms/passes.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_HOIST
#include "compiler/transforms/passes.h.inc"

namespace {

void hoistInvariants(ScanOp loop) {
  for (Operation& op : llvm::make_early_inc_range(loop.getBody()->without_terminator()))
    if (llvm::none_of(inputsOf(&op), [&](Value input) { return isInside(loop, input); }))
      op.moveBefore(loop);
}

void dropUnused(ScanOp& loop) {
  BitVector used;
  for (const Value result : loop.getResults())
    used.push_back(!result.use_empty());
  keepResults(loop, used);
}

/// The operand of an op of the loop that only converts or rearranges it, or null.
Value rearrangedSource(ScanOp loop, Value value) {
  Operation* op = value.getDefiningOp();
  const bool rearranges = isa_and_present<CastOp, ReshapeOp, TransposeOp>(op);
  return rearranges && isInside(loop, value) ? op->getOperand(0) : Value();
}

/// `value` in all turns. What is only rearranged in each turn is rearranged once, by `b`.
Value overAllTurns(ScanOp& loop, Value value, const TensorBuilder& b) {
  const Value source = rearrangedSource(loop, value);
  if (!source)
    return stackOf(loop, value);
  const Value all = overAllTurns(loop, source, b);
  if (auto transpose = value.getDefiningOp<TransposeOp>()) {
    Dims permutation{0};
    for (const int64_t axis : transpose.getPermutation())
      permutation.push_back(axis + 1);
    return b.transpose(all, permutation);
  }
  return b.reshape(b.cast(all, elementType(value)), stackType(value, loop.getLength()).getShape());
}

/// Joins the axis of the turns with the one after it.
Value joinTurns(Value stack, const TensorBuilder& b) {
  Dims shape(shapeOf(stack).drop_front());
  shape.front() *= shapeOf(stack).front();
  return b.reshape(stack, shape);
}

/// Whether the op is a product that treats alike all the rows, or images, of its first operand.
bool isAppliedToRows(Operation* op) {
  return isa<ConvOp>(op) || (isa<MatmulOp>(op) && rankOf(op->getResult(0)) == 2);
}

bool isKnownInAdvance(ScanOp loop, Value value) {
  while (const Value source = rearrangedSource(loop, value))
    value = source;
  return static_cast<bool>(sequenceOf(loop, value));
}

void hoistProjections(ScanOp loop) {
  for (Operation& op : *loop.getBody()) {
    if (!isAppliedToRows(&op) || isInside(loop, op.getOperand(1)) ||
        !isKnownInAdvance(loop, op.getOperand(0)))
      continue;
    OpBuilder builder(loop);
    const TensorBuilder b(builder, op.getLoc());
    const Value rows = joinTurns(overAllTurns(loop, op.getOperand(0), b), b);
    Value result = op.getResult(0);
    Dims shape(shapeOf(result));
    shape.front() *= loop.getLength();
    Operation* product = builder.clone(op);
    product->setOperand(0, rows);
    product->getResult(0).setType(tensorType(result).clone(shape));
    result.replaceAllUsesWith(sliceOf(
        loop, b.reshape(product->getResult(0), stackType(result, loop.getLength()).getShape())));
  }
}

/// Whether the op sums over an axis of both operands, which the turns could lengthen.
bool sumsOverRows(Operation* op) {
  if (auto scatter = dyn_cast<ScatterAddOp>(op))
    return scatter.getBatchRank() == 0;
  return isa<ConvFilterGradOp>(op) || (isa<MatmulOp>(op) && rankOf(op->getResult(0)) == 2);
}

/// Whether stacking the op's operands in each turn moves fewer bytes than adding to a sum does.
bool isCheaperStacked(Operation* op) {
  return byteSize(op->getOperand(0).getType()) + byteSize(op->getOperand(1).getType()) <=
         2 * byteSize(op->getResult(0).getType());
}

/// Whether `term` is a sum of such ops, perhaps rearranged, that nothing else uses.
bool isSumOfProducts(ScanOp loop, Value term) {
  Operation* op = term.getDefiningOp();
  if (!op || !isInside(loop, term) || !term.hasOneUse())
    return false;
  if (isa<AddOp>(op) || (rearrangedSource(loop, term) && isa<FloatType>(elementType(term))))
    return llvm::all_of(op->getOperands(), [&](Value part) { return isSumOfProducts(loop, part); });
  return sumsOverRows(op) && isa<FloatType>(elementType(term)) && isCheaperStacked(op);
}

/// Each op that `isSumOfProducts` allows is linear, so its sum is the same op of longer operands.
/// The sum is made in front of `before`.
Value sumOverTurns(ScanOp& loop, Value term, Operation* before) {
  Operation* sum = OpBuilder(before).clone(*term.getDefiningOp());
  OpBuilder builder(sum);
  const TensorBuilder b(builder, sum->getLoc());
  for (OpOperand& operand : sum->getOpOperands()) {
    if (!sumsOverRows(sum)) {
      operand.set(sumOverTurns(loop, operand.get(), sum));
      continue;
    }
    const Value all = overAllTurns(loop, operand.get(), b);
    if (isa<MatmulOp>(sum) && operand.getOperandNumber() == 0)
      operand.set(b.transpose(joinTurns(b.transpose(all, {0, 2, 1}), b), {1, 0}));
    else
      operand.set(isa<ScatterAddOp>(sum) ? all : joinTurns(all, b));
  }
  return sum->getResult(0);
}

void hoistSums(ScanOp& loop) {
  for (const BlockArgument total : loop.getCarried()) {
    const unsigned number = total.getArgNumber();
    auto add = loop.getYielded()[number].getDefiningOp<AddOp>();
    if (!add || add.getLhs() != total || !total.hasOneUse() || !add->hasOneUse() ||
        !isSumOfProducts(loop, add.getRhs()))
      continue;
    Operation* after = loop->getNextNode();
    const Value sum = sumOverTurns(loop, add.getRhs(), after);
    OpBuilder builder(after);
    loop.getResult(number).replaceAllUsesWith(
        TensorBuilder(builder, sum.getLoc()).add(loop.getFirsts()[number], sum));
  }
}

struct Hoist : impl::HoistBase<Hoist> {
  void runOnOperation() override {
    // Inner loops come first, so that what leaves one may leave the next too.
    getOperation().walk([](ScanOp loop) {
      dropUnused(loop);
      hoistInvariants(loop);
      // These two join the turns, and so must know how many there are.
      if (!loop.getOverRanks()) {
        hoistProjections(loop);
        hoistSums(loop);
      }
      dropUnused(loop);
    });
  }
};

} // namespace
} // namespace tb
