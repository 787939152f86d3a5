#include "test/unit/programs/steps.h"

using namespace mlir;

namespace tb::test {
namespace {

/// Applies one of `Ops`.
template <typename... Ops, typename... Values>
Value oneOf(Author& a, Values... operands) {
  const TensorBuilder b = a.draft.builder();
  int64_t choice = a.dice.between(0, sizeof...(Ops) - 1);
  Value result;
  ((result = choice-- == 0 ? b.create<Ops>(operands...) : result), ...);
  return result;
}

/// A smooth function of `x` that lies in [0.5, 2.5].
Value positive(const TensorBuilder& b, Value x) {
  const Value scaled = b.mul(b.mul(x, x), b.splatLike(x, 0.125));
  return b.add(scaled, b.splatLike(x, 0.5));
}

Value arithmetic(Author& a, Value x) {
  Value y = a.operandLike(x);
  if (a.dice.chance(0.3))
    std::swap(x, y);
  return isBool(x) ? oneOf<AndOp, OrOp>(a, x, y) : oneOf<AddOp, SubOp, MulOp>(a, x, y);
}

Value negate(Author& a, Value x) { return isBool(x) ? oneOf<NotOp>(a, x) : oneOf<NegOp>(a, x); }

Value smooth(Author& a, Value x) {
  if (!isFloat(x))
    return {};
  if (a.dice.chance(0.6))
    return oneOf<ExpOp, SinOp, CosOp, TanhOp, ErfOp>(a, x);
  return oneOf<SqrtOp, LogOp, Log1pOp>(a, positive(a.draft.builder(), x));
}

Value power(Author& a, Value x) {
  if (!isFloat(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  if (a.dice.chance(0.3))
    return b.create<PowOp>(x, b.splatLike(x, a.dice.between(1, 3)));
  const Value exponent = a.operandLike(x);
  return b.create<PowOp>(positive(b, x), exponent);
}

Value divide(Author& a, Value x) {
  if (isBool(x))
    return {};
  const Value y = a.operandLike(x);
  const TensorBuilder b = a.draft.builder();
  return isFloat(x) ? b.div(x, positive(b, y)) : oneOf<DivOp, RemOp>(a, x, y);
}

Value kink(Author& a, Value x) {
  if (isBool(x) || !a.allowsKink(x))
    return {};
  return a.dice.chance(0.2) ? oneOf<AbsOp>(a, x) : oneOf<MaxOp, MinOp>(a, x, a.exactOperandLike(x));
}

Value floor(Author& a, Value x) {
  return isFloat(x) && a.draft.isExact(x) ? oneOf<FloorOp>(a, x) : Value();
}

Value condition(Author& a, Value x) {
  const auto predicate = static_cast<Predicate>(a.dice.between(0, getMaxEnumValForPredicate()));
  const Value lhs = a.draft.isExact(x) ? x : a.exactOperandLike(x);
  Value holds = a.draft.builder().compare(predicate, lhs, a.exactOperandLike(x));
  while (a.dice.chance(0.6))
    holds = a.dice.chance(0.4) ? negate(a, holds) : arithmetic(a, holds);
  return holds;
}

Value select(Author& a, Value x) {
  const TensorBuilder b = a.draft.builder();
  if (isBool(x) && a.dice.chance(0.7)) {
    const Value onTrue = a.operand(shapeOf(x), a.real);
    return b.select(x, onTrue, a.operandLike(onTrue));
  }
  const Value chosen =
      a.dice.chance(0.5) ? condition(a, x) : a.operand(shapeOf(x), b.builder().getI1Type());
  const Value other = a.operandLike(x);
  return a.dice.chance(0.5) ? b.select(chosen, x, other) : b.select(chosen, other, x);
}

Value convert(Author& a, Value x) {
  const TensorBuilder b = a.draft.builder();
  if (!isFloat(x) && a.dice.chance(0.6))
    return b.cast(x, a.real);
  if (!a.draft.isExact(x) || a.dice.chance(0.3))
    return b.cast(x,
                  x.getType() == tensorType(x).clone(a.real) ? b.builder().getF64Type() : a.real);
  return a.dice.chance(0.3) ? condition(a, x)
                            : b.cast(x, b.builder().getIntegerType(a.dice.among({1, 32, 64})));
}

Value hash(Author& a, Value x) {
  if (isFloat(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  const Value counter = b.cast(x, b.builder().getI64Type());
  return b.create<HashOp>(a.operandLike(counter), counter);
}

/// Ops that leave the value as it is on one rank, but shape the schedule or the gradient.
Value passThrough(Author& a, Value x) {
  return isBool(x) ? Value() : oneOf<AllReduceOp, AllReduceOp, StopGradientOp>(a, x);
}

} // namespace

ArrayRef<Step> pointwiseSteps() {
  static constexpr Step kSteps[] = {
      arithmetic, arithmetic, arithmetic, arithmetic, negate, smooth,  smooth,  power, divide,
      kink,       kink,       floor,      select,     select, convert, convert, hash,  passThrough};
  return kSteps;
}

} // namespace tb::test
