#include "compiler/transforms/in_place.h"

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/kernel_info.h"
#include "compiler/dialect/build.h"
#include "compiler/transforms/storage.h"

using namespace mlir;

namespace tb {
namespace {

/// A literal takes at least this much of the arena anyway.
constexpr int64_t kMaxLiteralBytes = 64;

/// The one load of each variable that is read.
using Loads = DenseMap<Attribute, LoadOp>;

Loads mergeLoads(Block& entry) {
  Loads loads;
  for (LoadOp load : llvm::make_early_inc_range(entry.getOps<LoadOp>())) {
    auto [first, isNew] = loads.try_emplace(load.getVariableAttr(), load);
    if (!isNew) {
      load.replaceAllUsesWith(first->second.getResult());
      load.erase();
    }
  }
  return loads;
}

Value createFill(OpBuilder& builder, Location loc, SplatElementsAttr splat, RankedTensorType type) {
  auto fill = FusionOp::create(builder, loc, TypeRange(type), ValueRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&fill.getRegion());
  Value value = ConstantOp::create(builder, loc, type, splat.resizeSplat(type));
  YieldOp::create(builder, loc, value);
  return fill.getResult(0);
}

/// Gives `use` bytes of its own. A large splat is computed rather than copied: as a literal, the
/// zeros that an optimizer starts from would take room in the arena for the whole run.
void isolate(OpOperand& use) {
  OpBuilder builder(use.getOwner());
  Location loc = use.getOwner()->getLoc();
  auto constant = viewedValue(use.get()).getDefiningOp<ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  if (splat && byteSize(splat.getType()) > kMaxLiteralBytes)
    use.set(createFill(builder, loc, splat, tensorType(use.get())));
  else
    use.set(CopyOp::create(builder, loc, use.get()));
}

/// A store reads its value when the entry point ends, wherever it stands.
bool readsBefore(OpOperand* use, Operation* op) {
  return !isa<StoreOp>(use->getOwner()) && use->getOwner()->isBeforeInBlock(op);
}

bool isLastUseOfTemporary(OpOperand& use) {
  return !isPersistent(use.get()) &&
         llvm::all_of(usesThroughViews(viewedValue(use.get())), [&](OpOperand* other) {
           return other == &use || readsBefore(other, use.getOwner());
         });
}

bool storesOldValue(StoreOp store) {
  auto load = viewedValue(store.getValue()).getDefiningOp<LoadOp>();
  return load && load.getVariableAttr() == store.getVariableAttr();
}

void moveAfterReaders(StoreOp store, Value value) {
  Operation* last = store;
  for (OpOperand* use : usesThroughViews(value))
    if (last->isBeforeInBlock(use->getOwner()))
      last = use->getOwner();
  if (last != store)
    store->moveAfter(last);
}

void eraseUnusedConstants(Block& entry) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(entry)))
    if (isa<ReshapeOp, ConstantOp>(op) && op.use_empty())
      op.erase();
}

/// A loop's first value that is computed from nothing, such as the zeros of a sum, is made just
/// before the loop and for it alone, so that the loop can carry on in its bytes.
void remakeFirsts(ScanOp loop) {
  for (OpOperand& first : loop.getFirstsMutable()) {
    auto fill = first.get().getDefiningOp<FusionOp>();
    if (!fill || fill.getNumOperands() > 0 || fill.getNumResults() > 1)
      continue;
    first.set(OpBuilder(loop).clone(*fill)->getResult(0));
    if (fill->use_empty())
      fill.erase();
  }
}

/// The temporary that a loop's `result` starts from, if nothing else needs it afterwards.
OpResult expendableFirst(OpResult result) {
  auto loop = dyn_cast<ScanOp>(result.getOwner());
  if (!loop || result.getResultNumber() >= loop.getFirsts().size())
    return nullptr;
  OpOperand& first = loop->getOpOperand(result.getResultNumber());
  return isLastUseOfTemporary(first) ? storageOf(first.get()) : nullptr;
}

/// Whether a step can work on a slice where it lies. Slices are only as aligned as their size, and
/// the place of one is known only to the innermost loop.
bool canUseSlice(Operation* step, Value slice) {
  auto fusion = dyn_cast<FusionOp>(step);
  return isa<CopyOp>(step) || (fusion && !isLibraryCall(findHero(fusion)) &&
                               byteSize(slice.getType()) % kKernelAlignment == 0);
}

void copySlicesIn(ScanOp loop) {
  auto builder = OpBuilder::atBlockBegin(loop.getBody());
  for (BlockArgument slice : loop.getSlices()) {
    if (llvm::all_of(usesThroughViews(slice), [&](OpOperand* use) {
          return isa<YieldOp>(use->getOwner()) || canUseSlice(use->getOwner(), slice);
        }))
      continue;
    auto copy = CopyOp::create(builder, loop.getLoc(), slice);
    slice.replaceAllUsesExcept(copy, copy);
  }
}

/// Whether the value that the region yields as `result` can be computed in that result's place.
bool canLieIn(ScanOp loop, OpResult storage, unsigned result) {
  if (result < loop.getFirsts().size())
    return canTakeBytesOf(storage, loop.getCarried()[result]);
  return canUseSlice(storage.getOwner(), storage) &&
         llvm::all_of(usesThroughViews(storage), [&](OpOperand* use) {
           return isa<YieldOp>(use->getOwner()) || canUseSlice(use->getOwner(), storage);
         });
}

} // namespace

bool canTakeBytesOf(OpResult result, Value old) {
  Operation* producer = result.getOwner();
  if (byteSize(result.getType()) != byteSize(old.getType()))
    return false;
  return llvm::all_of(usesThroughViews(old), [&](OpOperand* use) {
    if (use->getOwner() != producer)
      return readsBefore(use, producer);
    // A loop reads its operands in every turn, but a first value only at the start.
    if (auto loop = dyn_cast<ScanOp>(producer))
      return use->getOperandNumber() == result.getResultNumber() &&
             result.getResultNumber() < loop.getFirsts().size();
    auto fusion = dyn_cast<FusionOp>(producer);
    return !fusion || canOverwrite(fusion, use->getOperandNumber(), result.getResultNumber());
  });
}

Homes makeInPlace(Block& entry) {
  Loads loads = mergeLoads(entry);
  llvm::for_each(entry.getOps<ScanOp>(), remakeFirsts);
  for (Operation& op : entry)
    if (isa<AllReduceStartOp, AllGatherStartOp>(op))
      for (OpOperand& use : op.getOpOperands())
        if (!isLastUseOfTemporary(use))
          isolate(use);

  // Once no store reads a variable, the stores are independent of each other, even in a swap.
  SmallVector<StoreOp> stores(entry.getOps<StoreOp>());
  llvm::erase_if(stores, storesOldValue);
  for (StoreOp store : stores)
    if (isPersistent(store.getValue()))
      isolate(store.getValueMutable());

  Homes homes;
  for (StoreOp store : stores) {
    LoadOp old = loads.lookup(store.getVariableAttr());
    OpResult storage = storageOf(store.getValue());
    if (homes.contains(storage) || (old && !canTakeBytesOf(storage, old))) {
      if (old)
        moveAfterReaders(store, old);
      isolate(store.getValueMutable());
    }
    const StringAttr variable = store.getVariableAttr().getAttr();
    homes[storageOf(store.getValue())] = variable;
    if (OpResult first = expendableFirst(storageOf(store.getValue()));
        first && (!old || canTakeBytesOf(first, old)))
      homes.try_emplace(first, variable);
  }
  eraseUnusedConstants(entry);
  return homes;
}

void makeInPlace(ScanOp loop) {
  if (!loop.getOverRanks())
    copySlicesIn(loop);
  const MutableArrayRef<OpOperand> yielded = loop.getBody()->getTerminator()->getOpOperands();
  auto changes = llvm::make_filter_range(yielded, [&](OpOperand& use) {
    const unsigned result = use.getOperandNumber();
    return result >= loop.getFirsts().size() || use.get() != loop.getCarried()[result];
  });
  // Copied first, a carried tensor is free to be overwritten.
  for (OpOperand& use : changes) {
    if (!isPersistent(use.get()))
      continue;
    auto builder = OpBuilder::atBlockBegin(loop.getBody());
    const TensorBuilder b(builder, loop.getLoc());
    use.set(b.reshape(b.create<CopyOp>(viewedValue(use.get())), shapeOf(use.get())));
  }

  DenseSet<Value> placed;
  for (OpOperand& use : changes) {
    const OpResult storage = storageOf(use.get());
    if (placed.contains(storage) || !canLieIn(loop, storage, use.getOperandNumber()))
      isolate(use);
    placed.insert(storageOf(use.get()));
  }
}

} // namespace tb
