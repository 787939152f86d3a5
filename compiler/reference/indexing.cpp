#include "compiler/reference/evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tb::reference {
namespace {

/// The tensor of `type` whose element at each index is `element(index)`.
Tensor tabulate(Type type, function_ref<Scalar(DimsRef)> element) {
  Tensor result(type);
  forEachIndex(result.shape(), [&](DimsRef index) { result.at(index) = element(index); });
  return result;
}

Dims strided(DimsRef index, DimsRef starts, DimsRef strides) {
  Dims result(index);
  for (size_t axis = 0; axis < index.size(); ++axis)
    result[axis] = starts[axis] + index[axis] * strides[axis];
  return result;
}

/// [..., w, k, ...] => [..., w * stride + k, ...]
Dims joinWindow(DimsRef index, int64_t axis, int64_t stride) {
  Dims result(index);
  result[axis] = index[axis] * stride + index[axis + 1];
  result.erase(result.begin() + axis + 1);
  return result;
}

Tensor compute(IotaOp op, Operands) {
  return tabulate(op.getType(), [&](DimsRef i) { return Scalar{.integer = i[op.getAxis()]}; });
}

Tensor compute(BroadcastOp op, Operands x) {
  return tabulate(op.getType(), [&](DimsRef i) { return x[0]->at(pick(i, op.getAxes())); });
}

Tensor compute(ReshapeOp op, Operands x) {
  Tensor result(op.getType());
  llvm::copy(*x[0], result.begin());
  return result;
}

Tensor compute(TransposeOp op, Operands x) {
  Tensor result(op.getType());
  forEachIndex(x[0]->shape(),
               [&](DimsRef i) { result.at(pick(i, op.getPermutation())) = x[0]->at(i); });
  return result;
}

Tensor compute(ReverseOp op, Operands x) {
  return tabulate(op.getType(), [&](DimsRef i) {
    Dims mirrored(i);
    for (const int64_t axis : op.getAxes())
      mirrored[axis] = x[0]->shape()[axis] - 1 - i[axis];
    return x[0]->at(mirrored);
  });
}

Tensor compute(SliceOp op, Operands x) {
  return tabulate(op.getType(),
                  [&](DimsRef i) { return x[0]->at(strided(i, op.getStarts(), op.getStrides())); });
}

Tensor compute(PadOp op, Operands x) {
  Tensor result(op.getType());
  llvm::fill(result, (*x[1])[0]);
  forEachIndex(x[0]->shape(), [&](DimsRef i) {
    result.at(strided(i, op.getStarts(), op.getStrides())) = x[0]->at(i);
  });
  return result;
}

Tensor compute(ConcatOp op, Operands parts) {
  const int64_t axis = op.getAxis();
  return tabulate(op.getType(), [&](DimsRef i) {
    Dims index(i);
    size_t part = 0;
    while (index[axis] >= parts[part]->shape()[axis])
      index[axis] -= parts[part++]->shape()[axis];
    return parts[part]->at(index);
  });
}

Tensor compute(WindowOp op, Operands x) {
  return tabulate(op.getType(),
                  [&](DimsRef i) { return x[0]->at(joinWindow(i, op.getAxis(), op.getStride())); });
}

Tensor compute(OverlapAddOp op, Operands x) {
  Tensor result(op.getType());
  forEachIndex(x[0]->shape(), [&](DimsRef i) {
    Scalar& sum = result.at(joinWindow(i, op.getAxis(), op.getStride()));
    sum = combine(Combiner::Sum, x[0]->type().getElementType(), sum, x[0]->at(i));
  });
  return result;
}

Tensor compute(GatherOp op, Operands x) {
  return tabulate(op.getType(), [&](DimsRef i) {
    const std::optional<Dims> source = tableIndex(i, *x[1], x[0]->shape(), op.getBatchRank());
    return source ? x[0]->at(*source) : Scalar();
  });
}

} // namespace

std::optional<Dims> tableIndex(DimsRef index, const Tensor& indices, DimsRef table,
                               int64_t batchRank) {
  const size_t indexRank = indices.shape().size();
  const int64_t row = indices.at(index.take_front(indexRank)).integer;
  if (row < 0 || row >= table[batchRank])
    return std::nullopt;
  Dims result(index.take_front(batchRank));
  result.push_back(row);
  llvm::append_range(result, index.drop_front(indexRank));
  return result;
}

Tensor evaluateIndexing(Operation* op, Operands operands) {
  return llvm::TypeSwitch<Operation*, Tensor>(op)
      .Case<IotaOp, BroadcastOp, ReshapeOp, TransposeOp, ReverseOp, SliceOp, PadOp, ConcatOp,
            WindowOp, OverlapAddOp, GatherOp>([&](auto typed) { return compute(typed, operands); })
      .DefaultUnreachable("an indexing op has no evaluator");
}

} // namespace tb::reference
