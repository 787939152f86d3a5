// Algebraic identities of pointwise ops.

#include "compiler/transforms/simplify_rules.h"

using namespace mlir;

namespace tb {
namespace {

/// Whether every element is `number`. True is 1.
bool isAll(Value value, int64_t number) {
  const DenseElementsAttr splat = splatValue(value);
  if (!splat)
    return false;
  if (isa<FloatType>(splat.getElementType()))
    return splat.getSplatValue<FloatAttr>().getValueAsDouble() == static_cast<double>(number);
  const auto bits = splat.getSplatValue<APInt>();
  return (bits.getBitWidth() == 1 ? bits.getBoolValue() : bits.getSExtValue()) == number;
}

/// x, where `value` is Op(x); or null.
template <typename Op>
Value inputOf(Value value) {
  auto op = value.getDefiningOp<Op>();
  return op ? op.getInput() : Value();
}

/// c op x => x op c, so that the other rules need look for a constant on the right only.
template <typename Op>
Value moveConstantRight(Op op, const TensorBuilder& b) {
  if (constantValue(op.getLhs()) && !constantValue(op.getRhs()))
    return b.create<Op>(op.getRhs(), op.getLhs());
  return {};
}

/// op(op(x)) => x
template <typename Op>
Value cancelTwice(Op op, const TensorBuilder&) {
  return inputOf<Op>(op.getInput());
}

/// x op x => x
Value dropRepeatedOperand(Operation* op, const TensorBuilder&) {
  return op->getOperand(0) == op->getOperand(1) ? op->getOperand(0) : Value();
}

Value simplifyAdd(AddOp op, const TensorBuilder& b) {
  if (isAll(op.getRhs(), 0))
    return op.getLhs();
  if (const Value negated = inputOf<NegOp>(op.getRhs()))
    return b.sub(op.getLhs(), negated);
  if (const Value negated = inputOf<NegOp>(op.getLhs()))
    return b.sub(op.getRhs(), negated);
  return {};
}

Value simplifySub(SubOp op, const TensorBuilder& b) {
  if (isAll(op.getRhs(), 0))
    return op.getLhs();
  if (isAll(op.getLhs(), 0))
    return b.neg(op.getRhs());
  if (const Value negated = inputOf<NegOp>(op.getRhs()))
    return b.add(op.getLhs(), negated);
  return {};
}

Value simplifyMul(MulOp op, const TensorBuilder& b) {
  if (isAll(op.getRhs(), 1))
    return op.getLhs();
  if (isAll(op.getRhs(), -1))
    return b.neg(op.getLhs());
  if (isAll(op.getRhs(), 0) && elementType(op).isInteger())
    return op.getRhs();
  return {};
}

/// x / 1 => x, and x / 2^n => x * 2^-n.
Value simplifyDiv(DivOp op, const TensorBuilder& b) {
  if (isAll(op.getRhs(), 1))
    return op.getLhs();
  const DenseElementsAttr divisor = splatValue(op.getRhs());
  if (!divisor || !isa<FloatType>(elementType(op)))
    return {};
  APFloat inverse(0.0);
  if (!divisor.getSplatValue<APFloat>().getExactInverse(&inverse))
    return {};
  return b.mul(op.getLhs(), b.splatLike(op, inverse.convertToDouble()));
}

Value simplifyPow(PowOp op, const TensorBuilder& b) {
  const Value base = op.getLhs();
  if (isAll(op.getRhs(), 0))
    return b.splatLike(base, 1);
  if (isAll(op.getRhs(), 1))
    return base;
  if (isAll(op.getRhs(), 2))
    return b.mul(base, base);
  return {};
}

/// x and true => x, x and false => false; and the reverse for `or`.
template <typename Op, bool kIdentity>
Value simplifyLogic(Op op, const TensorBuilder&) {
  if (!splatValue(op.getRhs()))
    return {};
  return isAll(op.getRhs(), kIdentity) ? op.getLhs() : op.getRhs();
}

Value simplifySelect(SelectOp op, const TensorBuilder& b) {
  const Value condition = op.getCondition();
  const Value onTrue = op.getOnTrue();
  const Value onFalse = op.getOnFalse();
  if (onTrue == onFalse || isAll(condition, 1))
    return onTrue;
  if (isAll(condition, 0))
    return onFalse;
  if (const Value inverted = inputOf<NotOp>(condition))
    return b.select(inverted, onFalse, onTrue);
  if (auto inner = onTrue.getDefiningOp<SelectOp>(); inner && inner.getCondition() == condition)
    return b.select(condition, inner.getOnTrue(), onFalse);
  if (auto inner = onFalse.getDefiningOp<SelectOp>(); inner && inner.getCondition() == condition)
    return b.select(condition, onTrue, inner.getOnFalse());
  return {};
}

/// select(c, cast(x), 0) => cast(select(c, x, 0)) for a 16-bit x, so that what ReLU lets through
/// of a gradient can be stored in 16 bits.
Value selectBeforeWidening(SelectOp op, const TensorBuilder& b) {
  const Value narrow = narrowSource(op.getOnTrue());
  if (!narrow || !isAll(op.getOnFalse(), 0))
    return {};
  return b.cast(b.select(op.getCondition(), narrow, b.zerosLike(narrow)), elementType(op));
}

bool holdsEveryValue(Type wide, Type narrow) {
  return narrow.isInteger(1) || wide == narrow ||
         (wide.isInteger() == narrow.isInteger() &&
          wide.getIntOrFloatBitWidth() > narrow.getIntOrFloatBitWidth());
}

/// cast(cast(x)) => cast(x), where the first loses nothing.
Value simplifyCast(CastOp op, const TensorBuilder& b) {
  const Value input = op.getInput();
  if (input.getType() == op.getType())
    return input;
  const Value original = inputOf<CastOp>(input);
  if (original && holdsEveryValue(elementType(input), elementType(original)))
    return b.cast(original, elementType(op));
  return {};
}

} // namespace

void addArithmeticRules(SimplifyRules& rules) {
  rules.add(moveConstantRight<AddOp>, moveConstantRight<MulOp>, moveConstantRight<AndOp>,
            moveConstantRight<OrOp>, cancelTwice<NegOp>, cancelTwice<NotOp>);
  rules.addFor<MaxOp, MinOp, AndOp, OrOp>(dropRepeatedOperand);
  rules.add(simplifyAdd, simplifySub, simplifyMul, simplifyDiv, simplifyPow,
            simplifyLogic<AndOp, true>, simplifyLogic<OrOp, false>, simplifySelect,
            selectBeforeWidening, simplifyCast);
}

} // namespace tb
