#include "compiler/codegen/common/pointwise.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <array>
#include <cmath>

using namespace mlir;

namespace tb {
namespace {

bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

bool isNumberConstant(Value value) {
  FloatAttr constant;
  return matchPattern(value, m_Constant(&constant)) && !constant.getValue().isNaN();
}

template <typename FloatOp, typename IntOp = FloatOp>
Value binary(CodeBuilder& code, Value lhs, Value rhs) {
  code.match(lhs, rhs);
  if (isFloat(lhs))
    return code.create<FloatOp>(lhs, rhs);
  return code.create<IntOp>(lhs, rhs);
}

Value negate(CodeBuilder& code, Value value) {
  if (isFloat(value))
    return code.create<arith::NegFOp>(value);
  return code.sub(code.integerLike(value, 0), value);
}

/// `lhs` if it is NaN or stands to `rhs` as `wins` says, or else `rhs`. Unlike IEEE's maximum this
/// ignores the sign of zero, which makes it one instruction where `rhs` is a constant.
Value extreme(CodeBuilder& code, Predicate wins, Value lhs, Value rhs) {
  if (isNumberConstant(rhs)) {
    Predicate loses = wins == Predicate::Gt ? Predicate::Lt : Predicate::Gt;
    return code.select(emitCompare(code, loses, lhs, rhs), rhs, lhs);
  }
  Value result = code.select(emitCompare(code, wins, lhs, rhs), lhs, rhs);
  if (!isFloat(lhs))
    return result;
  return code.select(emitCompare(code, Predicate::Ne, lhs, lhs), lhs, result);
}

Value floorDivide(CodeBuilder& code, Value lhs, Value rhs) {
  code.match(lhs, rhs);
  Value zero = code.integerLike(lhs, 0);
  // The hardware traps on a divisor of 0, and on -1 with the smallest dividend. In both cases the
  // quotient equals the product.
  Value traps = code.below(code.add(rhs, 1), 2);
  Value divisor = code.select(traps, code.integerLike(rhs, 1), rhs);
  Value quotient = code.create<arith::DivSIOp>(lhs, divisor);
  Value inexact = emitCompare(code, Predicate::Ne, code.mul(quotient, divisor), lhs);
  Value negative = emitCompare(code, Predicate::Lt, code.create<arith::XOrIOp>(lhs, divisor), zero);
  quotient = code.select(code.both(inexact, negative), code.add(quotient, -1), quotient);
  return code.select(traps, code.mul(lhs, rhs), quotient);
}

Value hash(CodeBuilder& code, Value key, Value counter) {
  auto times = [&](Value z, uint64_t factor) { return code.mul(z, static_cast<int64_t>(factor)); };
  auto shift = [&](Value z, int64_t bits) -> Value {
    return code.create<arith::ShRUIOp>(z, code.integerLike(z, bits));
  };
  auto fold = [&](Value z, int64_t bits) -> Value {
    return code.create<arith::XOrIOp>(z, shift(z, bits));
  };
  Value z = code.add(key, times(code.add(counter, 1), 0x9E3779B97F4A7C15));
  z = times(fold(z, 30), 0xBF58476D1CE4E5B9);
  z = times(fold(z, 27), 0x94D049BB133111EB);
  return shift(fold(z, 31), 1);
}

Value saturatingCast(CodeBuilder& code, Value value, Type element) {
  unsigned width = element.getIntOrFloatBitWidth();
  auto bound = [&](double sign) {
    double power = std::ldexp(sign, static_cast<int>(width) - 1);
    return code.constant(FloatAttr::get(getElementTypeOrSelf(value), power));
  };
  Value result = code.create<arith::FPToSIOp>(code.typeLike(value, element), value);
  result = code.select(emitCompare(code, Predicate::Ge, value, bound(1)),
                       emitIdentity(code, Combiner::Min, element), result);
  result = code.select(emitCompare(code, Predicate::Le, value, bound(-1)),
                       emitIdentity(code, Combiner::Max, element), result);
  return code.select(emitCompare(code, Predicate::Ne, value, value), code.zero(element), result);
}

/// A cast whose ends may be 16-bit floats, which a value's own type does not tell.
Value convert(CodeBuilder& code, Value value, Type from, Type to) {
  Type f32 = code.builder().getF32Type();
  auto floats = [&](Type element) -> Type {
    return CodeBuilder::isVector(value) ? VectorType::get(code.lanes(), element) : element;
  };
  if (isNarrow(from))
    value = code.create<arith::ExtFOp>(floats(f32), code.reinterpret(value, floats(from)));
  if (!isNarrow(to))
    return emitCast(code, value, to);
  return code.reinterpret(code.create<arith::TruncFOp>(floats(to), emitCast(code, value, f32)),
                          code.typeLike(value, to));
}

Value pair(CodeBuilder& code, Value low, Value high) {
  auto widen = [&](Value half) -> Value {
    return code.create<arith::ExtUIOp>(code.typeLike(half, code.builder().getI32Type()), half);
  };
  return binary<arith::OrIOp>(code, widen(low), code.mul(widen(high), 1 << 16));
}

Value emitUnary(CodeBuilder& code, Operation* op, Value x) {
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case([&](NegOp) { return negate(code, x); })
      .Case([&](AbsOp) -> Value {
        return isFloat(x) ? Value(code.create<math::AbsFOp>(x)) : code.create<math::AbsIOp>(x);
      })
      .Case([&](FloorOp) { return code.create<math::FloorOp>(x); })
      .Case([&](SqrtOp) { return code.create<math::SqrtOp>(x); })
      .Case([&](ExpOp) { return code.create<math::ExpOp>(x); })
      .Case([&](LogOp) { return code.create<math::LogOp>(x); })
      .Case([&](Log1pOp) { return code.create<math::Log1pOp>(x); })
      .Case([&](SinOp) { return code.create<math::SinOp>(x); })
      .Case([&](CosOp) { return code.create<math::CosOp>(x); })
      .Case([&](TanhOp) { return code.create<math::TanhOp>(x); })
      .Case([&](ErfOp) { return code.create<math::ErfOp>(x); })
      .Case([&](NotOp) { return code.create<arith::XOrIOp>(x, code.integerLike(x, 1)); })
      .Case([&](CastOp cast) {
        return convert(code, x, elementType(cast.getInput()), elementType(cast));
      })
      .DefaultUnreachable("unary op without an emitter");
}

Value emitBinary(CodeBuilder& code, Operation* op, Value x, Value y) {
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case([&](AddOp) { return emitCombine(code, Combiner::Sum, x, y); })
      .Case([&](MaxOp) { return emitCombine(code, Combiner::Max, x, y); })
      .Case([&](MinOp) { return emitCombine(code, Combiner::Min, x, y); })
      .Case([&](SubOp) { return binary<arith::SubFOp, arith::SubIOp>(code, x, y); })
      .Case([&](MulOp) { return binary<arith::MulFOp, arith::MulIOp>(code, x, y); })
      .Case([&](DivOp) {
        return isFloat(x) ? binary<arith::DivFOp>(code, x, y) : floorDivide(code, x, y);
      })
      .Case([&](RemOp) { return code.sub(x, code.mul(floorDivide(code, x, y), y)); })
      .Case([&](PowOp) { return binary<math::PowFOp>(code, x, y); })
      .Case([&](AndOp) { return code.both(x, y); })
      .Case([&](OrOp) { return binary<arith::OrIOp>(code, x, y); })
      .Case([&](HashOp) { return hash(code, x, y); })
      .Case([&](PairOp) { return pair(code, x, y); })
      .Case([&](CompareOp compare) { return emitCompare(code, compare.getPredicate(), x, y); })
      .DefaultUnreachable("binary op without an emitter");
}

} // namespace

Value emitPointwise(CodeBuilder& code, Operation* op, ArrayRef<Value> operands) {
  if (isa<SelectOp>(op))
    return code.select(operands[0], operands[1], operands[2]);
  if (operands.size() == 1)
    return emitUnary(code, op, operands[0]);
  return emitBinary(code, op, operands[0], operands[1]);
}

Value emitCompare(CodeBuilder& code, Predicate predicate, Value lhs, Value rhs) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  // In the order of `Predicate`.
  constexpr std::array kFloat{F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE};
  constexpr std::array kSigned{I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge};
  constexpr std::array kBool{I::eq, I::ne, I::ult, I::ule, I::ugt, I::uge};

  code.match(lhs, rhs);
  auto which = static_cast<size_t>(predicate);
  if (isFloat(lhs))
    return code.create<arith::CmpFOp>(kFloat[which], lhs, rhs);
  bool isBool = getElementTypeOrSelf(lhs).isInteger(1);
  return code.create<arith::CmpIOp>(isBool ? kBool[which] : kSigned[which], lhs, rhs);
}

Value emitCast(CodeBuilder& code, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  Type to = code.typeLike(value, element);
  if (from == element)
    return value;
  if (element.isInteger(1))
    return emitCompare(code, Predicate::Ne, value, code.zero(from));
  if (from.isInteger(1))
    return code.select(value, code.constant(code.builder().getOneAttr(element)),
                       code.zero(element));
  if (from.isInteger())
    return element.isInteger() ? code.resize(value, element)
                               : code.create<arith::SIToFPOp>(to, value);
  if (element.isInteger())
    return saturatingCast(code, value, element);
  if (from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return code.create<arith::ExtFOp>(to, value);
  return code.create<arith::TruncFOp>(to, value);
}

Value emitCombine(CodeBuilder& code, Combiner combiner, Value lhs, Value rhs) {
  if (combiner == Combiner::Sum)
    return binary<arith::AddFOp, arith::AddIOp>(code, lhs, rhs);
  return extreme(code, combiner == Combiner::Max ? Predicate::Gt : Predicate::Lt, lhs, rhs);
}

Value emitCombineLanes(CodeBuilder& code, Combiner combiner, Value vector) {
  for (int64_t distance = code.lanes() / 2; distance > 0; distance /= 2) {
    SmallVector<int64_t> partners;
    for (int64_t lane = 0; lane < code.lanes(); ++lane)
      partners.push_back(lane ^ distance);
    vector = emitCombine(code, combiner, vector, code.shuffle(vector, vector, partners));
  }
  return code.lane(vector, 0);
}

Value emitRanksHigher(CodeBuilder& code, Value lhs, Value rhs) {
  Value rhsIsNumber = emitCompare(code, Predicate::Eq, rhs, rhs);
  Value lhsIsNan = emitCompare(code, Predicate::Ne, lhs, lhs);
  return code.select(lhsIsNan, rhsIsNumber, emitCompare(code, Predicate::Gt, lhs, rhs));
}

Value emitIdentity(CodeBuilder& code, Combiner combiner, Type element) {
  if (combiner == Combiner::Sum)
    return code.zero(element);
  bool lowest = combiner == Combiner::Max;
  if (auto type = dyn_cast<FloatType>(element))
    return code.constant(FloatAttr::get(type, APFloat::getInf(type.getFloatSemantics(), lowest)));
  unsigned width = element.getIntOrFloatBitWidth();
  return code.constant(IntegerAttr::get(element, lowest ? APInt::getSignedMinValue(width)
                                                        : APInt::getSignedMaxValue(width)));
}

} // namespace tb
