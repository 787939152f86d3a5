// Lets small kernels that do not depend on each other share a launch.
//
//   a = fusion(x); ...; b = fusion(y)   =>   a, b = fusion(x, y) { fusion(x); fusion(y) }; ...
//
// A launch takes a GPU some microseconds however little it does, and an optimizer has several
// kernels for each of hundreds of parameters. A small kernel joins the earliest batch that comes
// after all that it must follow. Its results then live longer, which for small ones matters little.
//
// Requires: scheduled entry points.
// Ensures:  no kernel has moved later, or ahead of a reader of a variable that it overwrites. Entry
//           points that run once are unchanged, as batches are slower to compile.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cuda/gpu_level.h"
#include "compiler/transforms/entry_points.h"
#include "compiler/transforms/passes.h"
#include "compiler/transforms/storage.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_BATCHKERNELS
#include "compiler/transforms/passes.h.inc"

namespace {

bool isSmall(FusionOp fusion, int64_t partBytes) {
  int64_t bytes = 0;
  for (Value value : llvm::concat<Value>(fusion.getOperands(), fusion.getResults()))
    bytes += byteSize(value.getType());
  return bytes <= partBytes && !isLibraryCall(findHero(fusion));
}

/// Moves the load, the constant or the views that give `value` ahead of `op`.
void makeAvailable(Value value, Operation* op) {
  Operation* source = value.getDefiningOp();
  if (source->isBeforeInBlock(op))
    return;
  for (Value operand : source->getOperands())
    makeAvailable(operand, op);
  source->moveBefore(op);
}

void merge(ArrayRef<FusionOp> parts) {
  SetVector<Value> operands;
  SmallVector<Value> results;
  for (FusionOp part : parts) {
    operands.insert_range(part.getInputs());
    llvm::append_range(results, part.getResults());
  }
  OpBuilder builder(parts.front());
  const Location loc = parts.front()->getLoc();
  auto batch =
      FusionOp::create(builder, loc, ValueRange(results).getTypes(), operands.getArrayRef());
  for (auto [old, result] : llvm::zip_equal(results, batch.getResults()))
    old.replaceAllUsesWith(result);

  Block* body = builder.createBlock(&batch.getRegion());
  IRMapping arguments;
  for (Value operand : operands)
    arguments.map(operand, body->addArgument(operand.getType(), operand.getLoc()));
  auto yield = YieldOp::create(builder, loc, results);
  for (FusionOp part : parts) {
    part->moveBefore(yield);
    for (OpOperand& use : part->getOpOperands())
      use.set(arguments.lookup(use.get()));
  }
}

class Batcher {
public:
  void run(Block& block, int64_t partBytes) {
    for (auto load : block.getOps<LoadOp>())
      for (OpOperand* use : usesThroughViews(load))
        readers_[load.getVariableAttr()].push_back(use->getOwner());
    for (auto store : block.getOps<StoreOp>())
      overwritten_[storageOf(store.getValue()).getOwner()].push_back(store.getVariableAttr());

    for (FusionOp fusion : llvm::to_vector(block.getOps<FusionOp>()))
      if (isSmall(fusion, partBytes))
        add(fusion);
    for (const Batch& batch : batches_)
      if (batch.parts.size() > 1)
        merge(batch.parts);
  }

private:
  /// Its parts stand one after another.
  struct Batch {
    SmallVector<FusionOp> parts;
    int64_t arguments = 0;
  };

  SmallVector<Operation*> predecessorsOf(FusionOp fusion) const {
    SmallVector<Operation*> ops;
    for (Value operand : fusion.getInputs())
      if (!isPersistent(operand))
        ops.push_back(viewedValue(operand).getDefiningOp());
    for (Attribute variable : overwritten_.lookup(fusion))
      llvm::append_range(ops, readers_.lookup(variable));
    llvm::erase(ops, fusion);
    return ops;
  }

  void add(FusionOp fusion) {
    const SmallVector<Operation*> predecessors = predecessorsOf(fusion);
    const int64_t arguments = fusion.getNumOperands() + fusion.getNumResults();
    auto* batch = llvm::find_if(batches_, [&](const Batch& candidate) {
      return candidate.arguments + arguments <= cuda::kMaxArguments &&
             llvm::all_of(predecessors, [&](Operation* op) {
               return op->isBeforeInBlock(candidate.parts.front());
             });
    });
    if (batch == batches_.end()) {
      batch = &batches_.emplace_back();
    } else {
      for (Value operand : fusion.getInputs())
        makeAvailable(operand, batch->parts.front());
      fusion->moveAfter(batch->parts.back());
    }
    batch->parts.push_back(fusion);
    batch->arguments += arguments;
  }

  SmallVector<Batch> batches_;
  /// By variable, the ops that read its old value.
  DenseMap<Attribute, SmallVector<Operation*>> readers_;
  DenseMap<Operation*, SmallVector<Attribute>> overwritten_;
};

struct BatchKernels : impl::BatchKernelsBase<BatchKernels> {
  using Base::Base;

  void runOnOperation() override {
    if (!runsOnce(getOperation()))
      Batcher().run(getOperation().front(), partBytes);
  }
};

} // namespace
} // namespace tb
