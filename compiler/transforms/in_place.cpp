#include "compiler/transforms/in_place.h"

#include "compiler/codegen/common/fusion_analysis.h"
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

} // namespace

bool canTakeBytesOf(OpResult result, Value old) {
  Operation* producer = result.getOwner();
  if (byteSize(result.getType()) != byteSize(old.getType()))
    return false;
  return llvm::all_of(usesThroughViews(old), [&](OpOperand* use) {
    if (use->getOwner() != producer)
      return readsBefore(use, producer);
    auto fusion = dyn_cast<FusionOp>(producer);
    return !fusion || canOverwrite(fusion, use->getOperandNumber(), result.getResultNumber());
  });
}

Homes makeInPlace(Block& entry) {
  Loads loads = mergeLoads(entry);
  for (auto start : entry.getOps<AllReduceStartOp>())
    for (OpOperand& use : start->getOpOperands())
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
    homes[storageOf(store.getValue())] = store.getVariableAttr().getAttr();
  }
  eraseUnusedConstants(entry);
  return homes;
}

} // namespace tb
