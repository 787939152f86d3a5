// Computes ops on splats and on small constants.

#include "compiler/transforms/simplify_rules.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace tb {
namespace {

/// Folding a larger tensor would put a second copy of it in the artifact, to save little.
constexpr int64_t kMaxFoldedElements = 256;

bool isSmall(Value value) { return tensorType(value).getNumElements() <= kMaxFoldedElements; }

double toFloat(Attribute element) { return cast<FloatAttr>(element).getValueAsDouble(); }

uint64_t bitsOf(Attribute element) {
  return cast<FloatAttr>(element).getValue().bitcastToAPInt().getZExtValue();
}

int64_t toInteger(Attribute element) {
  const APInt value = cast<IntegerAttr>(element).getValue();
  return value.getBitWidth() == 1 ? value.getBoolValue() : value.getSExtValue();
}

/// Keeps the bits that fit.
Attribute integerAttr(Type type, uint64_t value) {
  return IntegerAttr::get(type, APInt(64, value).trunc(type.getIntOrFloatBitWidth()));
}

double foldFloats(Operation* op, double a, double b) {
  const bool hasNan = std::isunordered(a, b);
  return llvm::TypeSwitch<Operation*, double>(op)
      .Case([&](NegOp) { return -a; })
      .Case([&](AbsOp) { return std::abs(a); })
      .Case([&](FloorOp) { return std::floor(a); })
      .Case([&](SqrtOp) { return std::sqrt(a); })
      .Case([&](ExpOp) { return std::exp(a); })
      .Case([&](LogOp) { return std::log(a); })
      .Case([&](Log1pOp) { return std::log1p(a); })
      .Case([&](SinOp) { return std::sin(a); })
      .Case([&](CosOp) { return std::cos(a); })
      .Case([&](TanhOp) { return std::tanh(a); })
      .Case([&](ErfOp) { return std::erf(a); })
      .Case([&](AddOp) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](DivOp) { return a / b; })
      .Case([&](PowOp) { return std::pow(a, b); })
      .Case([&](MaxOp) { return hasNan ? a + b : std::max(a, b); })
      .Case([&](MinOp) { return hasNan ? a + b : std::min(a, b); })
      .DefaultUnreachable("a pointwise op on floats has no folder");
}

uint64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0)
    return 0;
  // The lowest integer divided by -1 wraps, which signed division may not do.
  return b == -1 ? -static_cast<uint64_t>(a) : llvm::divideFloorSigned(a, b);
}

uint64_t hash(uint64_t key, uint64_t counter) {
  uint64_t z = key + (counter + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return (z ^ (z >> 31)) >> 1;
}

uint64_t foldIntegers(Operation* op, int64_t signedA, int64_t signedB) {
  const auto a = static_cast<uint64_t>(signedA);
  const auto b = static_cast<uint64_t>(signedB);
  return llvm::TypeSwitch<Operation*, uint64_t>(op)
      .Case([&](NegOp) { return -a; })
      .Case([&](AbsOp) { return signedA < 0 ? -a : a; })
      .Case([&](NotOp) { return ~a; })
      .Case([&](AddOp) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](DivOp) { return floorDivide(signedA, signedB); })
      .Case([&](RemOp) { return a - floorDivide(signedA, signedB) * b; })
      .Case([&](MaxOp) { return signedA > signedB ? a : b; })
      .Case([&](MinOp) { return signedA < signedB ? a : b; })
      .Case([&](AndOp) { return a & b; })
      .Case([&](OrOp) { return a | b; })
      .Case([&](HashOp) { return hash(a, b); })
      .DefaultUnreachable("a pointwise op on integers has no folder");
}

bool satisfies(Predicate predicate, std::partial_ordering order) {
  switch (predicate) {
  case Predicate::Eq:
    return std::is_eq(order);
  case Predicate::Ne:
    return std::is_neq(order);
  case Predicate::Lt:
    return std::is_lt(order);
  case Predicate::Le:
    return std::is_lteq(order);
  case Predicate::Gt:
    return std::is_gt(order);
  case Predicate::Ge:
    return std::is_gteq(order);
  }
  llvm_unreachable("unknown predicate");
}

Attribute foldCast(Attribute element, Type type) {
  if (isNarrow(type))
    return FloatAttr::get(type, toFloat(foldCast(element, Float32Type::get(type.getContext()))));
  auto number = dyn_cast<FloatAttr>(element);
  if (type.isInteger(1))
    return integerAttr(type, number ? toFloat(number) != 0 : toInteger(element) != 0);
  if (auto floatType = dyn_cast<FloatType>(type)) {
    if (number)
      return FloatAttr::get(type, toFloat(number));
    APFloat result(floatType.getFloatSemantics());
    result.convertFromAPInt(APInt(64, toInteger(element), true), true,
                            APFloat::rmNearestTiesToEven);
    return FloatAttr::get(type, result);
  }
  if (!number)
    return integerAttr(type, toInteger(element));
  // APFloat saturates, and gives 0 for NaN, as the op does.
  llvm::APSInt result(type.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
  bool isExact = false;
  number.getValue().convertToInteger(result, APFloat::rmTowardZero, &isExact);
  return IntegerAttr::get(type, result);
}

Attribute foldElement(Operation* op, ArrayRef<Attribute> operands) {
  const Type type = elementType(op->getResult(0));
  const Attribute a = operands.front();
  const Attribute b = operands.back();
  if (isa<SelectOp>(op))
    return operands[toInteger(a) != 0 ? 1 : 2];
  if (isa<CastOp>(op))
    return foldCast(a, type);
  if (isa<PairOp>(op))
    return integerAttr(type, bitsOf(a) | bitsOf(b) << 16);
  if (auto compare = dyn_cast<CompareOp>(op)) {
    const std::partial_ordering order =
        isa<FloatAttr>(a) ? toFloat(a) <=> toFloat(b) : toInteger(a) <=> toInteger(b);
    return integerAttr(type, satisfies(compare.getPredicate(), order));
  }
  if (isa<FloatType>(type))
    return FloatAttr::get(type, foldFloats(op, toFloat(a), toFloat(b)));
  return integerAttr(type, foldIntegers(op, toInteger(a), toInteger(b)));
}

Attribute elementAt(Value constant, int64_t position) {
  return constantValue(constant).getValues<Attribute>()[position];
}

Value foldPointwise(Operation* op, const TensorBuilder& b) {
  const RankedTensorType type = tensorType(op->getResult(0));
  const bool isSplat = llvm::all_of(op->getOperands(), splatValue);
  if (!isSplat && !(isSmall(op->getResult(0)) && llvm::all_of(op->getOperands(), constantValue)))
    return {};
  SmallVector<Attribute> elements;
  for (const int64_t position : llvm::seq(isSplat ? 1 : type.getNumElements())) {
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return elementAt(operand, position); });
    elements.push_back(foldElement(op, operands));
  }
  return b.constant(DenseElementsAttr::get(type, elements));
}

/// An op that only picks elements of its operands gives a splat if they are all that splat.
Value foldMovedSplat(Operation* op, const TensorBuilder& b) {
  if (!llvm::all_of(op->getOperands(), splatValue) ||
      !llvm::all_equal(llvm::map_range(op->getOperands(), [](Value v) { return elementAt(v, 0); })))
    return {};
  return b.constant(splatValue(op->getOperand(0)).resizeSplat(tensorType(op->getResult(0))));
}

Value foldReshape(ReshapeOp op, const TensorBuilder& b) {
  DenseElementsAttr input = constantValue(op.getInput());
  return input && isSmall(op) ? b.constant(input.reshape(tensorType(op))) : Value();
}

/// Folds an op whose result at an index is its operand at `source(index)`.
Value foldPicked(Operation* op, const TensorBuilder& b, function_ref<Dims(Dims)> source) {
  const Value input = op->getOperand(0);
  const RankedTensorType type = tensorType(op->getResult(0));
  if (!constantValue(input) || !isSmall(op->getResult(0)))
    return {};
  SmallVector<Attribute> elements;
  for (int64_t position : llvm::seq(type.getNumElements())) {
    Dims index(type.getShape());
    for (int64_t& digit : llvm::reverse(index))
      digit = std::exchange(position, position / digit) % digit;
    int64_t from = 0;
    for (auto [digit, size] : llvm::zip_equal(source(index), shapeOf(input)))
      from = from * size + digit;
    elements.push_back(elementAt(input, from));
  }
  return b.constant(DenseElementsAttr::get(type, elements));
}

Value foldTranspose(TransposeOp op, const TensorBuilder& b) {
  return foldPicked(op, b, [&](const Dims& index) {
    return pick(index, inversePermutation(op.getPermutation()));
  });
}

Value foldSlice(SliceOp op, const TensorBuilder& b) {
  return foldPicked(op, b, [&](Dims index) {
    for (auto [i, start, stride] : llvm::zip_equal(index, op.getStarts(), op.getStrides()))
      i = start + i * stride;
    return index;
  });
}

} // namespace

void addConstantRules(SimplifyRules& rules) {
  rules.addForPointwise(foldPointwise);
  rules.addFor<BroadcastOp, ReshapeOp, TransposeOp, ReverseOp, SliceOp, PadOp, ConcatOp, WindowOp>(
      foldMovedSplat);
  rules.add(foldReshape, foldTranspose, foldSlice);
}

} // namespace tb
