// Collapses chains of ops that move elements, and removes those that move nothing.

#include "compiler/transforms/simplify_rules.h"

using namespace mlir;

namespace tb {
namespace {

/// Those of `axes` that are longer than 1.
Dims longAxes(DimsRef shape, DimsRef axes) {
  return llvm::filter_to_vector<6>(axes, [&](int64_t axis) { return shape[axis] > 1; });
}

/// The position of each of `axes` in their sorted order.
Dims ranksOf(DimsRef axes) {
  return llvm::map_to_vector<6>(axes, [&](int64_t axis) -> int64_t {
    return llvm::count_if(axes, [&](int64_t other) { return other < axis; });
  });
}

/// Where long `axes` of `from` are after a reshape to `to`, unless one is split or merged.
std::optional<Dims> axesAfterReshape(DimsRef from, DimsRef axes, DimsRef to) {
  Dims moved;
  for (const int64_t axis : axes)
    for (const int64_t candidate : allAxes(std::ssize(to)))
      if (to[candidate] == from[axis] &&
          elementCount(to.take_front(candidate)) == elementCount(from.take_front(axis)))
        moved.push_back(candidate);
  return moved.size() == axes.size() ? std::optional(moved) : std::nullopt;
}

Value dropIfSameType(Operation* op, const TensorBuilder&) {
  return op->getOperand(0).getType() == op->getResult(0).getType() ? op->getOperand(0) : Value();
}

Value simplifyReshape(ReshapeOp op, const TensorBuilder& b) {
  if (auto inner = op.getInput().getDefiningOp<ReshapeOp>())
    return b.reshape(inner.getInput(), shapeOf(op));

  // reshape(broadcast(x)) => broadcast(x), where only the repeats are rearranged.
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return {};
  const Dims kept = longAxes(shapeOf(inner), inner.getAxes());
  const std::optional<Dims> axes = axesAfterReshape(shapeOf(inner), kept, shapeOf(op));
  if (!axes)
    return {};
  return b.broadcast(b.reshape(inner.getInput(), pick(shapeOf(inner), kept)), shapeOf(op), *axes);
}

Value simplifyBroadcast(BroadcastOp op, const TensorBuilder& b) {
  const DimsRef shape = shapeOf(op);
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>())
    return b.broadcast(inner.getInput(), shape, pick(op.getAxes(), inner.getAxes()));
  if (elementCount(shape) == elementCount(shapeOf(op.getInput())))
    return b.reshape(op.getInput(), shape);

  // broadcast(reshape(x)) => broadcast(x), where the reshape only adds axes of length 1.
  const Dims axes = longAxes(shape, op.getAxes());
  auto inner = op.getInput().getDefiningOp<ReshapeOp>();
  if (inner && shapeOf(inner.getInput()) == DimsRef(pick(shape, axes)))
    return b.broadcast(inner.getInput(), shape, axes);
  return {};
}

Value simplifyTranspose(TransposeOp op, const TensorBuilder& b) {
  const Value input = op.getInput();
  const DimsRef permutation = op.getPermutation();
  if (auto inner = input.getDefiningOp<TransposeOp>())
    return b.transpose(inner.getInput(), pick(inner.getPermutation(), permutation));
  if (llvm::is_sorted(longAxes(shapeOf(input), permutation)))
    return b.reshape(input, shapeOf(op));

  // transpose(broadcast(x)) => broadcast(transpose(x))
  auto inner = input.getDefiningOp<BroadcastOp>();
  if (!inner)
    return {};
  const Dims moved = pick(inversePermutation(permutation), inner.getAxes());
  const Dims order = inversePermutation(ranksOf(moved));
  return b.broadcast(b.transpose(inner.getInput(), order), shapeOf(op), pick(moved, order));
}

Value simplifyReverse(ReverseOp op, const TensorBuilder& b) {
  const Dims axes = longAxes(shapeOf(op), op.getAxes());
  if (auto inner = op.getInput().getDefiningOp<ReverseOp>()) {
    Dims once;
    std::ranges::set_symmetric_difference(axes, inner.getAxes(), std::back_inserter(once));
    return b.reverse(inner.getInput(), once);
  }
  return axes.empty() ? op.getInput() : Value();
}

/// The `starts` and `strides` of a slice or a pad.
struct Placement {
  Dims starts;
  Dims strides;
};

/// Where a part of a part lies in the whole.
template <typename Op>
Placement compose(Op ofWhole, Op ofPart) {
  Placement placement{Dims(ofWhole.getStarts()), Dims(ofWhole.getStrides())};
  for (const int64_t axis : allAxes(rankOf(ofWhole))) {
    placement.starts[axis] += ofPart.getStarts()[axis] * placement.strides[axis];
    placement.strides[axis] *= ofPart.getStrides()[axis];
  }
  return placement;
}

Value simplifySlice(SliceOp op, const TensorBuilder& b) {
  const DimsRef shape = shapeOf(op);
  if (auto inner = op.getInput().getDefiningOp<SliceOp>()) {
    const Placement both = compose(inner, op);
    return b.slice(inner.getInput(), shape, both.starts, both.strides);
  }
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>()) {
    const DimsRef axes = inner.getAxes();
    const Value part = b.slice(inner.getInput(), pick(shape, axes), pick(op.getStarts(), axes),
                               pick(op.getStrides(), axes));
    return b.broadcast(part, shape, axes);
  }
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (pad && shapeOf(pad.getInput()) == shape && pad.getStarts() == op.getStarts() &&
      pad.getStrides() == op.getStrides())
    return pad.getInput();
  return {};
}

Value simplifyPad(PadOp op, const TensorBuilder& b) {
  auto inner = op.getInput().getDefiningOp<PadOp>();
  if (!inner || inner.getFill() != op.getFill())
    return {};
  const Placement both = compose(op, inner);
  return b.pad(inner.getInput(), shapeOf(op), both.starts, both.strides, op.getFill());
}

/// A reduction along axes of length 1 combines nothing.
Value simplifyReduce(ReduceOp op, const TensorBuilder& b) {
  const bool combines = !longAxes(shapeOf(op.getInput()), op.getAxes()).empty();
  return combines ? Value() : b.reshape(op.getInput(), shapeOf(op));
}

} // namespace

void addIndexingRules(SimplifyRules& rules) {
  rules.addFor<BroadcastOp, ReshapeOp, SliceOp, PadOp, ConcatOp>(dropIfSameType);
  rules.add(simplifyReshape, simplifyBroadcast, simplifyTranspose, simplifyReverse, simplifySlice,
            simplifyPad, simplifyReduce);
}

} // namespace tb
