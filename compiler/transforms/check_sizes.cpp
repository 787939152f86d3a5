// Refuses tensors of 2^31 elements or more, and loops of too many turns.
//
// The lanes of a vector find their elements by 32-bit indices, since 64-bit ones would halve the
// width of every gather. That holds for the values inside a kernel too, which are never stored.
//
// Ensures: the IR is unchanged. Only the first such tensor is reported, at its source line.

#include "compiler/dialect/locations.h"
#include "compiler/dialect/ops.h"
#include "compiler/transforms/passes.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_CHECKSIZES
#include "compiler/transforms/passes.h.inc"

namespace {

constexpr uint64_t kMaxElements = std::numeric_limits<int32_t>::max();
/// The runtime prepares the launches of every turn when it loads a program.
constexpr uint64_t kMaxTurns = 100'000;

bool isTooLarge(ArrayRef<int64_t> shape) {
  uint64_t elements = 1;
  for (int64_t size : shape)
    elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
  return elements > kMaxElements;
}

/// With those of the loops around it.
uint64_t turnsOf(ScanOp loop) {
  auto outer = loop->getParentOfType<ScanOp>();
  return llvm::SaturatingMultiply<uint64_t>(loop.getLength(), outer ? turnsOf(outer) : 1);
}

WalkResult checkOp(Operation* op) {
  if (auto loop = dyn_cast<ScanOp>(op); loop && turnsOf(loop) > kMaxTurns) {
    emitErrorAtLine(op->getLoc()) << "this loop takes " << turnsOf(loop)
                                  << " turns in all, and the limit is " << kMaxTurns;
    return WalkResult::interrupt();
  }
  auto variable = dyn_cast<VariableOp>(op);
  SmallVector<Type> types(op->getResultTypes());
  if (variable)
    types.push_back(variable.getType());
  for (Type type : types) {
    ArrayRef<int64_t> shape = cast<RankedTensorType>(type).getShape();
    if (!isTooLarge(shape))
      continue;
    emitErrorAtLine(op->getLoc())
        << "a tensor of shape [" << shape << "] has more than the " << kMaxElements
        << " elements that a kernel can index; use a smaller batch, or split the tensor";
    return WalkResult::interrupt();
  }
  return WalkResult::advance();
}

struct CheckSizes : impl::CheckSizesBase<CheckSizes> {
  void runOnOperation() override {
    if (getOperation().walk(checkOp).wasInterrupted())
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace tb
