#include "compiler/codegen/common/code_builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace tb {
namespace {

bool isZero(Value value) { return matchPattern(value, m_Zero()); }

/// No load is faster for a promise of more.
constexpr int64_t kMaxAlignment = 16;

unsigned alignmentOf(Type type, int64_t multiple = 1) {
  Type element = getElementTypeOrSelf(type);
  int64_t bytes = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : alignof(void*);
  return std::gcd(bytes * multiple, kMaxAlignment);
}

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

Type CodeBuilder::pointerType() { return LLVM::LLVMPointerType::get(builder_.getContext()); }

Type CodeBuilder::storageType(Type element) {
  return element.isInteger(1) ? builder_.getI8Type() : scalarOf(element);
}

Value CodeBuilder::fromStorage(Value value, Type element) {
  if (!element.isInteger(1))
    return value;
  return create<arith::CmpIOp>(arith::CmpIPredicate::ne, value, integerLike(value, 0));
}

Value CodeBuilder::advance(Value pointer, Type element, Value offset) {
  if (!isVector(offset) && isZero(offset))
    return pointer;
  return create<LLVM::GEPOp>(typeLike(offset, pointerType()), storageType(element), pointer,
                             ValueRange{offset});
}

Value CodeBuilder::loadScalar(Value address, Type element) {
  Type type = storageType(element);
  return fromStorage(create<LLVM::LoadOp>(type, address, alignmentOf(type)), element);
}

Value CodeBuilder::loadVector(Value address, Type element, Value mask, int64_t multiple) {
  Type type = vectorOf(storageType(element));
  if (!mask)
    return fromStorage(create<LLVM::LoadOp>(type, address, alignmentOf(type, multiple)), element);
  return fromStorage(create<LLVM::MaskedLoadOp>(type, address, mask, zero(type), alignmentOf(type)),
                     element);
}

Value CodeBuilder::gather(Value pointer, Type element, Value offsets, Value mask) {
  Type type = vectorOf(storageType(element));
  if (!mask)
    mask = spread(constant(builder_.getBoolAttr(true)));
  return fromStorage(create<LLVM::masked_gather>(type, advance(pointer, element, offsets), mask,
                                                 ValueRange{zero(type)}, alignmentOf(type)),
                     element);
}

void CodeBuilder::store(Value address, Value value, Value mask, int64_t multiple) {
  if (getElementTypeOrSelf(value).isInteger(1))
    value = create<arith::ExtUIOp>(typeLike(value, builder_.getI8Type()), value);
  if (mask)
    create<LLVM::MaskedStoreOp>(spread(value), address, mask, alignmentOf(value.getType()));
  else
    create<LLVM::StoreOp>(value, address, alignmentOf(value.getType(), multiple));
}

Value CodeBuilder::local(Value initial) {
  Value address;
  {
    // Only allocations in the entry block are promoted to registers.
    OpBuilder::InsertionGuard guard(builder_);
    Region* region = builder_.getInsertionBlock()->getParent();
    while (!region->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
      region = region->getParentRegion();
    builder_.setInsertionPointToStart(&region->front());
    address = create<LLVM::AllocaOp>(pointerType(), initial.getType(), index(1));
  }
  store(address, initial);
  return address;
}

} // namespace tb
