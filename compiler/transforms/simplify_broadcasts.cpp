// Moves work from a large tensor to the small one that it repeats or is reduced to.

#include "compiler/transforms/simplify_rules.h"

using namespace mlir;

namespace tb {
namespace {

/// The axes along which a broadcast or a splat may vary. Nothing, for any other value.
std::optional<DimsRef> varyingAxes(Value value) {
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return broadcast.getAxes();
  return splatValue(value) ? std::optional(DimsRef()) : std::nullopt;
}

bool variesOnlyAlong(Value value, DimsRef axes) {
  const std::optional<DimsRef> varying = varyingAxes(value);
  return varying && std::ranges::includes(axes, *varying);
}

/// The position in `axes` of each of `some` that is there.
Dims positionsIn(DimsRef axes, DimsRef some) {
  return llvm::filter_to_vector<6>(allAxes(std::ssize(axes)), [&](int64_t position) {
    return llvm::is_contained(some, axes[position]);
  });
}

/// A value that varies only along `axes`, without its other axes.
Value keepAxes(const TensorBuilder& b, Value value, DimsRef axes) {
  const Dims shape = pick(shapeOf(value), axes);
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return b.broadcast(broadcast.getInput(), shape, positionsIn(axes, broadcast.getAxes()));
  return b.constant(splatValue(value).resizeSplat(tensorType(value).clone(shape)));
}

/// broadcast(a) op broadcast(b) => broadcast(a op b)
Value computeBeforeBroadcast(Operation* op, const TensorBuilder& b) {
  auto isWidest = [&](Value candidate) {
    auto broadcast = candidate.getDefiningOp<BroadcastOp>();
    return broadcast && llvm::all_of(op->getOperands(), [&](Value operand) {
             return variesOnlyAlong(operand, broadcast.getAxes());
           });
  };
  const auto widest = llvm::find_if(op->getOperands(), isWidest);
  if (widest == op->operand_end())
    return {};

  const DimsRef axes = (*widest).getDefiningOp<BroadcastOp>().getAxes();
  const RankedTensorType type = tensorType(op->getResult(0));
  const SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return keepAxes(b, operand, axes); });
  Operation* small = b.builder().clone(*op);
  small->setOperands(operands);
  small->getResult(0).setType(type.clone(pick(type.getShape(), axes)));
  return b.broadcast(small->getResult(0), type.getShape(), axes);
}

/// sum(broadcast(x)) => broadcast(sum(x) * repeats), and the same without the factor for extremes.
Value reduceBeforeBroadcast(ReduceOp op, const TensorBuilder& b) {
  const Value input = op.getInput();
  const std::optional<DimsRef> varying = varyingAxes(input);
  if (!varying)
    return {};
  const Value source = keepAxes(b, input, *varying);
  Value reduced = b.reduce(op.getCombiner(), source, positionsIn(*varying, op.getAxes()));
  if (op.getCombiner() == Combiner::Sum) {
    int64_t repeats = 1;
    for (const int64_t axis : op.getAxes())
      repeats *= llvm::is_contained(*varying, axis) ? 1 : shapeOf(input)[axis];
    reduced = b.mul(reduced, b.splatLike(reduced, static_cast<double>(repeats)));
  }
  const Dims kept = otherAxes(op.getAxes(), rankOf(input));
  return b.broadcast(reduced, shapeOf(op), positionsIn(kept, *varying));
}

/// sum(-a) => -sum(a), sum(a * s) => sum(a) * s and sum(a / s) => sum(a) / s, where s is the same
/// in all the terms of a sum.
Value factorOutOfSum(ReduceOp op, const TensorBuilder& b) {
  if (op.getCombiner() != Combiner::Sum)
    return {};
  const Value input = op.getInput();
  const Dims kept = otherAxes(op.getAxes(), rankOf(input));
  if (auto neg = input.getDefiningOp<NegOp>())
    return b.neg(b.sum(neg.getInput(), op.getAxes()));

  auto factorOut = [&]<typename Op>(Op, Value terms, Value factor) -> Value {
    if (!variesOnlyAlong(factor, kept))
      return {};
    const Value sum = b.sum(terms, op.getAxes());
    return b.create<Op>(sum, keepAxes(b, factor, kept));
  };
  if (auto mul = input.getDefiningOp<MulOp>()) {
    const Value factored = factorOut(mul, mul.getLhs(), mul.getRhs());
    return factored ? factored : factorOut(mul, mul.getRhs(), mul.getLhs());
  }
  // An integer quotient is rounded term by term.
  if (auto div = input.getDefiningOp<DivOp>(); div && isa<FloatType>(elementType(div)))
    return factorOut(div, div.getLhs(), div.getRhs());
  return {};
}

} // namespace

void addBroadcastRules(SimplifyRules& rules) {
  rules.addForPointwise(computeBeforeBroadcast);
  rules.add(reduceBeforeBroadcast, factorOutOfSum);
}

} // namespace tb
