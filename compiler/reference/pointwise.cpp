#include "compiler/reference/evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace tb::reference {
namespace {

/// Holds the exact result of any integer op, so that none overflows before it is wrapped.
using Wide = __int128_t;

Scalar wrap(Wide value, unsigned bits) {
  const auto low = static_cast<uint64_t>(value);
  return {.integer = bits == 1 ? static_cast<int64_t>(low & 1) : llvm::SignExtend64(low, bits)};
}

double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }
double smaller(double a, double b) { return std::isnan(a) || a < b ? a : b; }

/// A unary op ignores its second argument.
using RealFunction = double (*)(double, double);
using IntegerFunction = Wide (*)(Wide, Wide);

RealFunction realFunction(Operation* op) {
  return llvm::TypeSwitch<Operation*, RealFunction>(op)
      .Case<NegOp>([](auto) { return +[](double a, double) { return -a; }; })
      .Case<AbsOp>([](auto) { return +[](double a, double) { return std::fabs(a); }; })
      .Case<FloorOp>([](auto) { return +[](double a, double) { return std::floor(a); }; })
      .Case<SqrtOp>([](auto) { return +[](double a, double) { return std::sqrt(a); }; })
      .Case<ExpOp>([](auto) { return +[](double a, double) { return std::exp(a); }; })
      .Case<LogOp>([](auto) { return +[](double a, double) { return std::log(a); }; })
      .Case<Log1pOp>([](auto) { return +[](double a, double) { return std::log1p(a); }; })
      .Case<SinOp>([](auto) { return +[](double a, double) { return std::sin(a); }; })
      .Case<CosOp>([](auto) { return +[](double a, double) { return std::cos(a); }; })
      .Case<TanhOp>([](auto) { return +[](double a, double) { return std::tanh(a); }; })
      .Case<ErfOp>([](auto) { return +[](double a, double) { return std::erf(a); }; })
      .Case<AddOp>([](auto) { return +[](double a, double b) { return a + b; }; })
      .Case<SubOp>([](auto) { return +[](double a, double b) { return a - b; }; })
      .Case<MulOp>([](auto) { return +[](double a, double b) { return a * b; }; })
      .Case<DivOp>([](auto) { return +[](double a, double b) { return a / b; }; })
      .Case<PowOp>([](auto) { return +[](double a, double b) { return std::pow(a, b); }; })
      .Case<MaxOp>([](auto) { return larger; })
      .Case<MinOp>([](auto) { return smaller; })
      .DefaultUnreachable("a pointwise op on floats has no evaluator");
}

Wide quotient(Wide a, Wide b) {
  if (b == 0)
    return 0;
  const Wide remainderWithSignOfB = (a % b + b) % b;
  return (a - remainderWithSignOfB) / b;
}

Wide splitMix(Wide seed, Wide draw) {
  uint64_t z = static_cast<uint64_t>(seed) + static_cast<uint64_t>(draw + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return (z ^ (z >> 31)) / 2;
}

IntegerFunction integerFunction(Operation* op) {
  return llvm::TypeSwitch<Operation*, IntegerFunction>(op)
      .Case<NegOp>([](auto) { return +[](Wide a, Wide) { return -a; }; })
      .Case<AbsOp>([](auto) { return +[](Wide a, Wide) { return std::max(a, -a); }; })
      .Case<NotOp>([](auto) { return +[](Wide a, Wide) { return 1 - a; }; })
      .Case<AddOp>([](auto) { return +[](Wide a, Wide b) { return a + b; }; })
      .Case<SubOp>([](auto) { return +[](Wide a, Wide b) { return a - b; }; })
      .Case<MulOp>([](auto) { return +[](Wide a, Wide b) { return a * b; }; })
      .Case<DivOp>([](auto) { return quotient; })
      .Case<RemOp>([](auto) { return +[](Wide a, Wide b) { return a - quotient(a, b) * b; }; })
      .Case<MaxOp, OrOp>([](auto) { return +[](Wide a, Wide b) { return std::max(a, b); }; })
      .Case<MinOp, AndOp>([](auto) { return +[](Wide a, Wide b) { return std::min(a, b); }; })
      .Case<HashOp>([](auto) { return splitMix; })
      .DefaultUnreachable("a pointwise op on integers has no evaluator");
}

template <typename T>
bool holds(Predicate predicate, T a, T b) {
  switch (predicate) {
  case Predicate::Eq:
    return a == b;
  case Predicate::Ne:
    return a != b;
  case Predicate::Lt:
    return a < b;
  case Predicate::Le:
    return a <= b;
  case Predicate::Gt:
    return a > b;
  case Predicate::Ge:
    return a >= b;
  }
  llvm_unreachable("unknown predicate");
}

Scalar convert(Scalar value, Type from, Type to) {
  if (isa<FloatType>(to))
    return {.real = rounded(isa<FloatType>(from) ? value.real : static_cast<double>(value.integer),
                            to)};
  const unsigned bits = to.getIntOrFloatBitWidth();
  if (bits == 1)
    return {.integer = value.real != 0 || value.integer != 0};
  if (!isa<FloatType>(from))
    return wrap(value.integer, bits);
  if (std::isnan(value.real))
    return {};
  const auto whole = static_cast<Wide>(std::clamp(value.real, -0x1p64, 0x1p64));
  return wrap(std::clamp<Wide>(whole, llvm::minIntN(bits), llvm::maxIntN(bits)), bits);
}

/// A bf16 is the upper half of an f32.
Wide bf16Bits(Scalar value) {
  return std::bit_cast<uint32_t>(static_cast<float>(value.real)) >> 16;
}

} // namespace

double rounded(double value, Type element) {
  if (!isNarrow(element))
    return value;
  APFloat narrow(static_cast<float>(value));
  bool losesInfo = false;
  narrow.convert(cast<FloatType>(element).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &losesInfo);
  return narrow.convertToDouble();
}

ScalarFunction scalarFunction(Operation* op) {
  const Type from = elementType(op->getOperand(0));
  const Type to = elementType(op->getResult(0));
  const bool takesFloats = isa<FloatType>(from);
  if (isa<SelectOp>(op))
    return [](ArrayRef<Scalar> x) { return x[0].integer != 0 ? x[1] : x[2]; };
  if (isa<CastOp>(op))
    return [=](ArrayRef<Scalar> x) { return convert(x[0], from, to); };
  if (isa<PairOp>(op))
    return [](ArrayRef<Scalar> x) { return wrap(bf16Bits(x[0]) + (bf16Bits(x[1]) << 16), 32); };
  if (auto compare = dyn_cast<CompareOp>(op))
    return [=, predicate = compare.getPredicate()](ArrayRef<Scalar> x) {
      return Scalar{.integer = takesFloats ? holds(predicate, x[0].real, x[1].real)
                                           : holds(predicate, x[0].integer, x[1].integer)};
    };
  if (takesFloats)
    return [function = realFunction(op)](ArrayRef<Scalar> x) {
      return Scalar{.real = function(x.front().real, x.back().real)};
    };
  return [function = integerFunction(op), bits = to.getIntOrFloatBitWidth()](ArrayRef<Scalar> x) {
    return wrap(function(x.front().integer, x.back().integer), bits);
  };
}

Scalar combine(Combiner combiner, Type element, Scalar lhs, Scalar rhs) {
  if (combiner == Combiner::Max)
    return {larger(lhs.real, rhs.real), std::max(lhs.integer, rhs.integer)};
  if (combiner == Combiner::Min)
    return {smaller(lhs.real, rhs.real), std::min(lhs.integer, rhs.integer)};
  if (auto integer = dyn_cast<IntegerType>(element))
    return wrap(Wide{lhs.integer} + rhs.integer, integer.getWidth());
  return {.real = lhs.real + rhs.real};
}

Tensor evaluatePointwise(Operation* op, Operands operands) {
  const ScalarFunction function = scalarFunction(op);
  Tensor result(op->getResult(0).getType());
  SmallVector<Scalar> arguments(operands.size());
  for (int64_t position = 0; position < result.size(); ++position) {
    for (auto [argument, operand] : llvm::zip_equal(arguments, operands))
      argument = (*operand)[position];
    result[position] = function(arguments);
  }
  return result;
}

} // namespace tb::reference
