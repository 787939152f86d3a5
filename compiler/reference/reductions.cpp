#include "compiler/reference/evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <limits>

using namespace mlir;

namespace tb::reference {
namespace {

Tensor compute(ReduceOp op, Operands x) {
  const Tensor& input = *x[0];
  const Type element = input.type().getElementType();
  const Dims kept = otherAxes(op.getAxes(), input.type().getRank());
  const Dims reducedShape = pick(input.shape(), op.getAxes());
  const int64_t partSize = op.getPartSize();
  Tensor result(op.getType());
  forEachIndex(input.shape(), [&](DimsRef i) {
    const int64_t term = positionOf(pick(i, op.getAxes()), reducedShape);
    const bool isFirst = (partSize > 0 ? term % partSize : term) == 0;
    Dims index = pick(i, kept);
    if (partSize > 0)
      index.insert(index.begin(), term / partSize);
    Scalar& total = result.at(index);
    total = isFirst ? input.at(i) : combine(op.getCombiner(), element, total, input.at(i));
  });
  return result;
}

Tensor compute(ScatterAddOp op, Operands x) {
  const Tensor& updates = *x[0];
  const Type element = updates.type().getElementType();
  Tensor result(op.getType());
  forEachIndex(updates.shape(), [&](DimsRef i) {
    if (const std::optional<Dims> to = tableIndex(i, *x[1], result.shape(), op.getBatchRank()))
      result.at(*to) = combine(Combiner::Sum, element, result.at(*to), updates.at(i));
  });
  return result;
}

/// The indices of a row's elements, from the largest element to the smallest.
Dims ranking(const Tensor& x, int64_t row) {
  const int64_t length = x.shape().back();
  auto isLarger = [&](int64_t i, int64_t j) {
    const Scalar a = x[row * length + i];
    const Scalar b = x[row * length + j];
    return a.integer > b.integer || a.real > b.real || (std::isnan(a.real) && !std::isnan(b.real));
  };
  Dims order = allAxes(length);
  llvm::sort(order,
             [&](int64_t i, int64_t j) { return isLarger(i, j) || (i < j && !isLarger(j, i)); });
  return order;
}

Tensor compute(TopKOp op, Operands x) {
  Tensor result(op.getType());
  const int64_t k = result.shape().back();
  for (int64_t row = 0; row < result.size() / k; ++row) {
    const Dims order = ranking(*x[0], row);
    for (int64_t place = 0; place < k; ++place)
      result[row * k + place].integer = order[place];
  }
  return result;
}

Tensor compute(LargestOp op, Operands x) {
  Tensor result(op.getType());
  Dims chosen = ranking(*x[0], 0);
  chosen.resize(result.size());
  for (int64_t& index : chosen)
    if ((*x[0])[index].real == -std::numeric_limits<double>::infinity())
      index = x[0]->size();
  llvm::sort(chosen);
  for (auto [element, index] : llvm::zip_equal(result, chosen))
    element.integer = index;
  return result;
}

Tensor compute(AddAtOp op, Operands x) {
  Tensor result = *x[0];
  for (auto [index, value] : llvm::zip_equal(*x[1], *x[2]))
    if (index.integer >= 0 && index.integer < result.size())
      result[index.integer] = combine(Combiner::Sum, elementType(op), result[index.integer], value);
  return result;
}

} // namespace

std::optional<Tensor> evaluateReduction(Operation* op, Operands operands) {
  return llvm::TypeSwitch<Operation*, std::optional<Tensor>>(op)
      .Case<ReduceOp, ScatterAddOp, TopKOp, LargestOp, AddAtOp>(
          [&](auto typed) { return compute(typed, operands); })
      .Default([&](Operation*) { return evaluateContraction(op, operands); });
}

} // namespace tb::reference
