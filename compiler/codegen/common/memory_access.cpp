// The part of `CodeBuilder` that loads and stores.

#include "compiler/codegen/common/code_builder.h"
#include "compiler/codegen/common/kernel_info.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>
#include <numeric>

using namespace mlir;

namespace tb {
namespace {

unsigned alignmentOf(Type type, int64_t multiple = 1) {
  Type element = getElementTypeOrSelf(type);
  int64_t bytes = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : alignof(void*);
  return std::gcd(bytes * multiple, kKernelAlignment);
}

} // namespace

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
  if (!isVector(offset) && matchPattern(offset, m_Zero()))
    return pointer;
  return create<LLVM::GEPOp>(typeLike(offset, pointerType()), storageType(element), pointer,
                             ValueRange{offset});
}

Value CodeBuilder::differ(Value lhs, Value rhs) {
  return create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, lhs, rhs);
}

void CodeBuilder::prefetch(Value address) {
  constexpr uint32_t kSecondLevel = 2;
  create<LLVM::Prefetch>(address, /*rw=*/0, kSecondLevel, /*cache=*/1);
}

Value CodeBuilder::loadScalar(Value address, Type element) {
  Type type = storageType(element);
  return fromStorage(create<LLVM::LoadOp>(type, address, alignmentOf(type)), element);
}

/// Without mask registers, a masked store takes some CPUs dozens of cycles, and a load has to wait
/// for it. A constant run of first lanes is therefore moved as a few shorter vectors. Returns
/// whether `mask` is one.
bool CodeBuilder::splitIntoPieces(Value mask, PieceVisitor visit) const {
  constexpr int64_t kMaxLanes = 8;
  DenseIntElementsAttr constant;
  if (lanes_ > kMaxLanes || !matchPattern(mask, m_Constant(&constant)))
    return false;
  auto isOn = llvm::to_vector(constant.getValues<bool>());
  if (!std::ranges::is_partitioned(isOn, std::identity()))
    return false;
  for (uint64_t first = 0, left = llvm::count(isOn, true); left > 0;) {
    uint64_t count = std::bit_floor(left);
    visit(static_cast<int64_t>(first), static_cast<int64_t>(count));
    first += count;
    left -= count;
  }
  return true;
}

Value CodeBuilder::loadVector(Value address, Type element, Value mask, int64_t multiple) {
  Type type = vectorOf(storageType(element));
  if (!mask)
    return fromStorage(create<LLVM::LoadOp>(type, address, alignmentOf(type, multiple)), element);
  Value vector = zero(type);
  auto loadPiece = [&](int64_t first, int64_t count) {
    Value piece = create<LLVM::LoadOp>(VectorType::get(count, storageType(element)),
                                       advance(address, element, index(first)), alignmentOf(type));
    SmallVector<int64_t> widened;
    SmallVector<int64_t> picks;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      widened.push_back(lane % count);
      picks.push_back(lane >= first && lane < first + count ? lanes_ + lane - first : lane);
    }
    vector = shuffle(vector, shuffle(piece, piece, widened), picks);
  };
  if (!splitIntoPieces(mask, loadPiece))
    vector = create<LLVM::MaskedLoadOp>(type, address, mask, vector, alignmentOf(type));
  return fromStorage(vector, element);
}

Value CodeBuilder::loadStrided(Value address, Type element, int64_t step, Value mask) {
  auto load = [&](Value wanted) {
    Value vector;
    for (int64_t part = 0; part < step; ++part) {
      // The last vector ends with the last lane, so that nothing beyond it is read.
      int64_t start = std::min(part * lanes_, (step - 1) * (lanes_ - 1));
      auto laneAt = [&](int64_t i) { return (start + i) % step == 0 ? (start + i) / step : -1; };
      Value loaded = loadVector(advance(address, element, index(start)), element,
                                wanted ? moveMask(wanted, laneAt) : nullptr);
      auto picks = llvm::map_to_vector(llvm::seq(lanes_), [&](int64_t lane) {
        int64_t within = lane * step - start;
        return within >= 0 && within < lanes_ ? lanes_ + within : lane;
      });
      vector = shuffle(vector ? vector : loaded, loaded, picks);
    }
    return vector;
  };
  if (!mask || matchPattern(mask, m_Constant()))
    return load(mask);
  // Nearly all vectors lie wholly on one side of an edge, and masked loads that miss the cache are
  // slow even where they read nothing.
  Value bits = reinterpret(mask, builder_.getIntegerType(lanes_));
  return choose(
      below(bits, -1), vectorOf(element),
      [&] {
        return choose(
            below(bits, 1), vectorOf(element), [&] { return zero(element); },
            [&] { return load(mask); });
      },
      [&] { return load(nullptr); });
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
  if (!mask) {
    create<LLVM::StoreOp>(value, address, alignmentOf(value.getType(), multiple));
    return;
  }
  value = spread(value);
  auto storePiece = [&](int64_t first, int64_t count) {
    create<LLVM::StoreOp>(shuffle(value, value, llvm::to_vector(llvm::seq(first, first + count))),
                          advance(address, getElementTypeOrSelf(value), index(first)),
                          alignmentOf(value.getType()));
  };
  if (!splitIntoPieces(mask, storePiece))
    create<LLVM::MaskedStoreOp>(value, address, mask, alignmentOf(value.getType()));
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
