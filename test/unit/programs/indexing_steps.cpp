#include "test/unit/programs/steps.h"

using namespace mlir;

namespace tb::test {
namespace {

/// How many times larger than `x` a result may be.
int64_t room(const Author& a, Value x) {
  return std::min<int64_t>(a.maxElements / elementCount(shapeOf(x)), 20);
}

Value broadcast(Author& a, Value x) {
  Dims shape(shapeOf(x));
  const int64_t axis = a.dice.between(0, rankOf(x));
  shape.insert(shape.begin() + axis, a.dice.size(room(a, x)));
  return a.draft.builder().broadcast(x, shape, otherAxes(axis, std::ssize(shape)));
}

/// Merges a run of axes, and splits it anew.
Value reshape(Author& a, Value x) {
  const DimsRef from = shapeOf(x);
  const int64_t begin = a.dice.between(0, rankOf(x));
  const int64_t end = a.dice.between(begin, rankOf(x));
  int64_t left = elementCount(from.slice(begin, end - begin));
  Dims shape(from.take_front(begin));
  while (a.dice.chance(0.5))
    left /= shape.emplace_back(a.dice.divisor(left));
  shape.push_back(left);
  llvm::append_range(shape, from.drop_front(end));
  return a.draft.builder().reshape(x, shape);
}

Value transpose(Author& a, Value x) {
  return a.draft.builder().transpose(x, a.dice.permutation(rankOf(x)));
}

Value reverse(Author& a, Value x) { return a.draft.builder().reverse(x, a.dice.axes(rankOf(x))); }

Value slice(Author& a, Value x) {
  Dims shape(shapeOf(x));
  Dims starts(shape.size(), 0);
  Dims strides(shape.size(), 1);
  for (const int64_t axis : a.dice.axes(rankOf(x))) {
    starts[axis] = a.dice.size(shape[axis] / 2 + 1) - 1;
    strides[axis] = a.dice.size(3);
    const int64_t most = windowCount(shape[axis] - starts[axis], 1, strides[axis]);
    shape[axis] = most + 1 - a.dice.size(most);
  }
  return a.draft.builder().slice(x, shape, starts, strides);
}

Value pad(Author& a, Value x) {
  Dims shape(shapeOf(x));
  Dims starts(shape.size(), 0);
  Dims strides(shape.size(), 1);
  for (const int64_t axis : a.dice.axes(rankOf(x))) {
    starts[axis] = a.dice.size(10) - 1;
    strides[axis] = a.dice.size(3);
    shape[axis] = starts[axis] + (shape[axis] - 1) * strides[axis] + a.dice.size(10);
  }
  const Value fill = a.dice.chance(0.5) ? a.operand({}, elementType(x)) : Value();
  return a.draft.builder().pad(x, shape, starts, strides, fill);
}

Value concat(Author& a, Value x) {
  if (rankOf(x) == 0)
    return {};
  const int64_t axis = a.dice.between(0, rankOf(x) - 1);
  SmallVector<Value> parts = {x};
  for (int64_t more = a.dice.size(3); more > 0; --more) {
    Dims shape(shapeOf(x));
    shape[axis] = a.dice.chance(0.3) ? shape[axis] : a.dice.size(shape[axis]);
    const Value part = a.operand(shape, elementType(x));
    parts.insert(parts.begin() + a.dice.between(0, std::ssize(parts)), part);
  }
  return a.draft.builder().concat(parts, axis);
}

Value window(Author& a, Value x) {
  if (rankOf(x) == 0)
    return {};
  const int64_t axis = a.dice.between(0, rankOf(x) - 1);
  const int64_t size = a.dice.size(std::min<int64_t>(shapeOf(x)[axis], 20));
  return a.draft.builder().create<WindowOp>(x, axis, size, a.dice.size(size + 2));
}

Value overlapAdd(Author& a, Value x) {
  if (rankOf(x) < 2 || isBool(x))
    return {};
  Dims shape(shapeOf(x));
  const int64_t axis = a.dice.between(0, rankOf(x) - 2);
  const int64_t size = shape[axis + 1];
  const int64_t stride = size + 3 - a.dice.size(size + 2);
  shape[axis] = (shape[axis] - 1) * stride + size + a.dice.between(0, stride - 1);
  shape.erase(shape.begin() + axis + 1);
  return a.draft.builder().create<OverlapAddOp>(tensorType(x).clone(shape), x, axis, stride);
}

Value gather(Author& a, Value x) {
  if (rankOf(x) == 0)
    return {};
  const int64_t batchRank = a.dice.between(0, rankOf(x) - 1);
  const int64_t rows = shapeOf(x)[batchRank];
  Dims shape(shapeOf(x).take_front(batchRank));
  const int64_t rank = a.dice.between(0, 2);
  shape.append(a.dice.shape(rank, a.dice.size(rows * room(a, x))));
  const Value indices =
      a.draft.input(a.dice.indices(RankedTensorType::get(shape, a.integer()), rows));
  return a.draft.builder().create<GatherOp>(x, indices, batchRank);
}

/// Uses `x` as the indices.
Value lookUp(Author& a, Value x) {
  if (isFloat(x) || isBool(x))
    return {};
  const int64_t batchRank = a.dice.between(0, rankOf(x));
  Dims shape(shapeOf(x).take_front(batchRank));
  shape.push_back(a.dice.size(room(a, x)));
  if (a.dice.chance(0.5))
    shape.push_back(a.dice.size(room(a, x) / shape.back()));
  return a.draft.builder().create<GatherOp>(a.operand(shape, a.real), x, batchRank);
}

} // namespace

ArrayRef<Step> indexingSteps() {
  static constexpr Step kSteps[] = {broadcast, reshape, reshape, transpose,  reverse, slice,
                                    pad,       concat,  window,  overlapAdd, gather,  lookUp};
  return kSteps;
}

} // namespace tb::test
