// Gives a reduction that is too long for one block of threads two stages.
//
//   reduce(x: [R, C])  =>  reduce(reduce(x) {part_size}: [P, C], axis 0)
//
// Batch norm sums millions of rows of a few channels, so one stage would leave most of a GPU idle.
// Atomic additions would fill it, but their order changes from run to run.
//
// Requires: tb-simplify has run for the last time, since its rules know nothing of parts.
// Ensures:  the size of a part depends only on the shape and the axes, so reductions that could
//           share a sweep still can.

#include "compiler/codegen/cuda/gpu_level.h"
#include "compiler/dialect/build.h"
#include "compiler/transforms/passes.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "compiler/transforms/passes.h.inc"

namespace {

/// With fewer elements to a block, writing the parts adds more than a few percent to the traffic.
constexpr int64_t kMinBlockElements = 32 << 10;
/// With more, a thread's sums grow long enough for their rounding to show.
constexpr int64_t kMaxBlockElements = 128 << 10;

int64_t choosePartSize(DimsRef shape, DimsRef axes, int64_t blocksToFill) {
  // Where the innermost axis is kept, a block takes a warp's width of it.
  int64_t innermost = std::ssize(shape) - 1;
  while (innermost > 0 && shape[innermost] == 1)
    --innermost;
  const int64_t kept = elementCount(pick(shape, otherAxes(axes, std::ssize(shape))));
  const int64_t width = llvm::is_contained(axes, innermost)
                            ? 1
                            : std::min(kept, cuda::kWarpThreads * cuda::kMaxLanes);
  const int64_t elements =
      std::clamp(elementCount(shape) / blocksToFill, kMinBlockElements, kMaxBlockElements);
  return static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(elements / width)));
}

struct SplitReductions : impl::SplitReductionsBase<SplitReductions> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ReduceOp op) {
      const DimsRef shape = shapeOf(op.getInput());
      const int64_t partSize = choosePartSize(shape, op.getAxes(), blocksToFill);
      if (op.getPartSize() > 0 || elementCount(pick(shape, op.getAxes())) <= partSize)
        return;
      OpBuilder builder(op);
      const TensorBuilder b(builder, op.getLoc());
      const Value parts =
          b.create<ReduceOp>(op.getCombiner(), op.getInput(), op.getAxes(), partSize);
      op.replaceAllUsesWith(b.reduce(op.getCombiner(), parts, {0}));
      op.erase();
    });
  }
};

} // namespace
} // namespace tb
