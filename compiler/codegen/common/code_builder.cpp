#include "compiler/codegen/common/code_builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tb {
namespace {

bool isZero(Value value) { return matchPattern(value, m_Zero()); }

template <typename Op>
Value binary(CodeBuilder& code, Value lhs, Value rhs) {
  code.match(lhs, rhs);
  return code.create<Op>(lhs, rhs);
}

} // namespace

Type CodeBuilder::scalarOf(Type element) {
  return element.isF16() || element.isBF16() ? IntegerType::get(element.getContext(), 16) : element;
}

Value CodeBuilder::spread(Value value) {
  return isVector(value) ? value : create<vector::BroadcastOp>(vectorOf(value.getType()), value);
}

void CodeBuilder::match(Value& lhs, Value& rhs) {
  if (isVector(lhs) || isVector(rhs)) {
    lhs = spread(lhs);
    rhs = spread(rhs);
  }
}

Value CodeBuilder::ramp(int64_t step) {
  SmallVector<int32_t> values;
  for (int64_t lane = 0; lane < lanes_; ++lane)
    values.push_back(static_cast<int32_t>(lane * step));
  return constant(cast<TypedAttr>(builder_.getI32VectorAttr(values)));
}

Value CodeBuilder::shuffle(Value lhs, Value rhs, ArrayRef<int64_t> picks) {
  return create<vector::ShuffleOp>(lhs, rhs, picks);
}

Value CodeBuilder::lane(Value vector, int64_t number) {
  return create<vector::ExtractOp>(vector, number);
}

Value CodeBuilder::interleave(ArrayRef<Value> parts) {
  int64_t count = std::ssize(parts);
  Value vector = spread(parts.front());
  SmallVector<int64_t> picks;
  for (int64_t lane = 0; lane < lanes_; ++lane)
    picks.push_back(lane / count);
  vector = shuffle(vector, vector, picks);
  for (int64_t part = 1; part < count; ++part) {
    for (int64_t lane = 0; lane < lanes_; ++lane)
      picks[lane] = lane % count == part ? lanes_ + lane / count : lane;
    vector = shuffle(vector, spread(parts[part]), picks);
  }
  return vector;
}

Value CodeBuilder::moveMask(Value mask, function_ref<int64_t(int64_t)> pick) {
  auto picks = llvm::map_to_vector(llvm::seq(lanes_), [&](int64_t lane) {
    int64_t source = pick(lane);
    return source >= 0 && source < lanes_ ? source : lanes_;
  });
  return builder_.createOrFold<vector::ShuffleOp>(loc_, mask ? mask : firstLanes(lanes_),
                                                  firstLanes(0), picks);
}

Value CodeBuilder::constant(TypedAttr value) {
  if (Type scalar = scalarOf(value.getType()); scalar != value.getType())
    value = builder_.getIntegerAttr(scalar, cast<FloatAttr>(value).getValue().bitcastToAPInt());
  return create<arith::ConstantOp>(value);
}

Value CodeBuilder::integerLike(Value like, int64_t value) {
  Type element = getElementTypeOrSelf(like);
  APInt bits(element.getIntOrFloatBitWidth(), value, /*isSigned=*/true, /*implicitTrunc=*/true);
  if (auto type = dyn_cast<VectorType>(like.getType()))
    return constant(DenseElementsAttr::get(type, bits));
  return constant(builder_.getIntegerAttr(element, bits));
}

Value CodeBuilder::add(Value lhs, Value rhs) {
  match(lhs, rhs);
  if (isZero(lhs))
    return rhs;
  return isZero(rhs) ? lhs : create<arith::AddIOp>(lhs, rhs);
}

Value CodeBuilder::sub(Value lhs, Value rhs) { return binary<arith::SubIOp>(*this, lhs, rhs); }

Value CodeBuilder::mul(Value lhs, Value rhs) {
  match(lhs, rhs);
  return isZero(lhs) || matchPattern(rhs, m_One()) ? lhs : create<arith::MulIOp>(lhs, rhs);
}

Value CodeBuilder::div(Value lhs, int64_t rhs) {
  return rhs == 1 || isZero(lhs) ? lhs : create<arith::DivUIOp>(lhs, integerLike(lhs, rhs));
}

Value CodeBuilder::divSigned(Value lhs, int64_t rhs) {
  return create<arith::DivSIOp>(lhs, integerLike(lhs, rhs));
}

Value CodeBuilder::rem(Value lhs, int64_t rhs) {
  if (rhs == 1 || isZero(lhs))
    return integerLike(lhs, 0);
  return create<arith::RemUIOp>(lhs, integerLike(lhs, rhs));
}

Value CodeBuilder::min(Value lhs, int64_t rhs) {
  return create<arith::MinUIOp>(lhs, integerLike(lhs, rhs));
}

Value CodeBuilder::below(Value lhs, Value rhs) {
  match(lhs, rhs);
  return create<arith::CmpIOp>(arith::CmpIPredicate::ult, lhs, rhs);
}

Value CodeBuilder::resize(Value value, Type element) {
  unsigned width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (width < element.getIntOrFloatBitWidth())
    return create<arith::ExtSIOp>(typeLike(value, element), value);
  if (width > element.getIntOrFloatBitWidth())
    return create<arith::TruncIOp>(typeLike(value, element), value);
  return value;
}

Value CodeBuilder::multiplyAdd(Value lhs, Value rhs, Value addend) {
  return create<vector::FMAOp>(lhs, rhs, addend);
}

Value CodeBuilder::reinterpret(Value value, Type type) {
  return value.getType() == type ? value : create<LLVM::BitcastOp>(type, value);
}

Value CodeBuilder::firstLanes(int64_t count) {
  SmallVector<bool> isOn(lanes_, false);
  std::fill_n(isOn.begin(), count, true);
  return constant(cast<TypedAttr>(builder_.getBoolVectorAttr(isOn)));
}

Value CodeBuilder::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return binary<arith::AndIOp>(*this, lhs, rhs);
}

Value CodeBuilder::select(Value condition, Value onTrue, Value onFalse) {
  if (!condition)
    return onTrue;
  if (isVector(condition))
    onTrue = spread(onTrue);
  match(onTrue, onFalse);
  return create<arith::SelectOp>(condition, onTrue, onFalse);
}

void CodeBuilder::loop(Value begin, Value end, int64_t step, function_ref<void(Value)> body) {
  APInt first;
  APInt last;
  if (matchPattern(begin, m_ConstantInt(&first)) && matchPattern(end, m_ConstantInt(&last)) &&
      first.slt(last) && (last - first).sle(step))
    return body(begin);
  auto loop = create<scf::ForOp>(begin, end, index(step));
  OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(loop.getBody());
  body(loop.getInductionVar());
}

void CodeBuilder::loop(Value count, function_ref<void(Value)> body) {
  if (matchPattern(count, m_One()))
    return body(index(0));
  Value counter = local(index(0));
  repeat([&] {
    Value current = loadScalar(counter, count.getType());
    body(current);
    Value next = add(current, 1);
    store(counter, next);
    return below(next, count);
  });
}

void CodeBuilder::repeat(Producer body) {
  auto loop = create<scf::WhileOp>(TypeRange{}, ValueRange{});
  OpBuilder::InsertionGuard guard(builder_);
  builder_.createBlock(&loop.getBefore());
  create<scf::ConditionOp>(body(), ValueRange{});
  builder_.createBlock(&loop.getAfter());
  create<scf::YieldOp>();
}

void CodeBuilder::when(Value condition, Action onTrue, Action onFalse) {
  if (!condition)
    return onTrue();
  auto branch = create<scf::IfOp>(condition, /*withElseRegion=*/static_cast<bool>(onFalse));
  OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(branch.thenBlock());
  onTrue();
  if (onFalse) {
    builder_.setInsertionPointToStart(branch.elseBlock());
    onFalse();
  }
}

Value CodeBuilder::choose(Value condition, Type type, Producer onTrue, Producer onFalse) {
  auto branch = create<scf::IfOp>(type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder_);
  auto fill = [&](Block* block, Producer produce) {
    builder_.setInsertionPointToStart(block);
    Value value = produce();
    create<scf::YieldOp>(isa<VectorType>(type) ? spread(value) : value);
  };
  fill(branch.thenBlock(), onTrue);
  fill(branch.elseBlock(), onFalse);
  return branch.getResult(0);
}

} // namespace tb
