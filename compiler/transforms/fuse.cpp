// Wraps all computation in `tb.fusion` ops, each of which becomes one kernel.
//
//   a = max(y * s + b, 0);  z = conv(a, w);  m = sum(z)   =>   z, m = fusion(y, s, b, w)
//
// Two decisions make the kernels. materialize.h chooses the values that are held in memory; the
// rest are cloned into each kernel that needs them, so a cheap activation is recomputed in the
// backward pass instead of stored. group_kernels.h then lets kernels that sweep the same data share
// one sweep. A hero's result that only its own kernel reads never reaches memory.
//
// Requires: contractions are in the target's form.
// Ensures:  outside fusions there are only loads, stores, collectives, loops, constants that are
//           not splats, and reshapes, which are views. The same holds in a loop's region, which
//           uses nothing from outside. A fusion has at most one hero besides reductions, which have
//           one shape and one set of axes. A library call has only reshapes beside it.

#include "compiler/transforms/group_kernels.h"
#include "compiler/transforms/passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_FUSE
#include "compiler/transforms/passes.h.inc"

namespace {

/// A kernel's region, before it is known which of its roots other kernels read.
struct Kernel {
  const KernelGroup* group;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  SmallVector<Value> operands;
  IRMapping clones;
};

/// Clones `value` and what it is computed from. The order depends only on the expression's
/// structure, so equal layers get equal kernels.
void cloneInto(Kernel& kernel, Value value, const Materialization& memory) {
  if (kernel.clones.contains(value))
    return;
  Operation* op = value.getDefiningOp();
  if (memory.isInMemory(value) && !llvm::is_contained(kernel.group->roots, op)) {
    kernel.operands.push_back(value);
    kernel.clones.map(value, kernel.body->addArgument(value.getType(), value.getLoc()));
    return;
  }
  for (Value operand : op->getOperands())
    cloneInto(kernel, operand, memory);
  kernel.body->push_back(op->clone(kernel.clones));
}

/// Rebuilds a function's block with fusions in the place of its computation.
class Rebuilder {
public:
  Rebuilder(Block& from, Block& into) : builder_(from.getParentOp()->getContext()) {
    builder_.setInsertionPointToEnd(&into);
    mapping_.map(from.getArguments(), from.getArguments());
  }

  /// The value in the new block. Loads, constants and views are copied where first needed.
  Value lookup(Value value) {
    if (!mapping_.contains(value))
      copy(value.getDefiningOp());
    return mapping_.lookup(value);
  }

  void copy(Operation* op) {
    for (Value operand : op->getOperands())
      lookup(operand);
    builder_.clone(*op, mapping_);
  }

  void addFusion(Kernel& kernel, ArrayRef<Value> results) {
    auto operands =
        llvm::map_to_vector(kernel.operands, [&](Value value) { return lookup(value); });
    Location loc = kernel.group->roots.front()->getLoc();
    auto fusion = FusionOp::create(builder_, loc, ValueRange(results).getTypes(), operands);
    fusion.getRegion().push_back(kernel.body.release());
    OpBuilder inside = OpBuilder::atBlockEnd(fusion.getBody());
    YieldOp::create(inside, loc, llvm::map_to_vector(results, [&](Value value) {
                      return kernel.clones.lookup(value);
                    }));
    mapping_.map(results, fusion.getResults());
  }

private:
  OpBuilder builder_;
  IRMapping mapping_;
};

/// Gives the region what it uses from outside. Values that cost nothing to compute, and would take
/// memory as operands, are computed in the region.
void isolate(ScanOp loop) {
  IRRewriter rewriter(loop.getContext());
  loop.getInvariantsMutable().append(
      makeRegionIsolatedFromAbove(rewriter, loop.getRegion(), [](Operation* op) {
        return isInlinable(op) && isa<ConstantOp, IotaOp, BroadcastOp, ReshapeOp>(op);
      }));
}

void fuse(Block& block) {
  for (auto loop : block.getOps<ScanOp>())
    fuse(*loop.getBody());
  Materialization memory(block);
  SmallVector<KernelGroup> groups = groupKernels(block, memory);

  DenseMap<Operation*, Kernel> kernelAt;
  DenseSet<Value> readOutside;
  for (const KernelGroup& group : groups) {
    Kernel& kernel = kernelAt.try_emplace(group.anchor, &group).first->second;
    for (Operation* root : group.roots)
      cloneInto(kernel, root->getResult(0), memory);
    readOutside.insert_range(llvm::map_range(kernel.operands, viewedValue));
  }
  for (Operation& op : block)
    if (staysOutsideKernels(&op))
      readOutside.insert_range(llvm::map_range(op.getOperands(), viewedValue));

  auto fused = std::make_unique<Block>();
  Rebuilder rebuilder(block, *fused);
  // A kernel may have moved past the store of its result, so the stores come last.
  SmallVector<Operation*> last;
  for (Operation& op : block) {
    if (auto found = kernelAt.find(&op); found != kernelAt.end()) {
      SmallVector<Value> results;
      for (Operation* root : found->second.group->roots)
        if (readOutside.contains(root->getResult(0)))
          results.push_back(root->getResult(0));
      if (!results.empty())
        rebuilder.addFusion(found->second, results);
    } else if (isa<StoreOp>(op) || op.hasTrait<OpTrait::IsTerminator>()) {
      last.push_back(&op);
    } else if (staysOutsideKernels(&op)) {
      rebuilder.copy(&op);
    }
  }
  for (Operation* op : last)
    rebuilder.copy(op);

  block.clear();
  block.getOperations().splice(block.end(), fused->getOperations());
}

struct Fuse : impl::FuseBase<Fuse> {
  void runOnOperation() override {
    // Inner loops come first, so that what they use is an operand by the time of the outer one.
    getOperation().walk(isolate);
    fuse(getOperation().front());
  }
};

} // namespace
} // namespace tb
