#include "compiler/reference/evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace tb::reference {
namespace {

Tensor compute(ReduceOp op, Operands x) {
  const Tensor& input = *x[0];
  const Type element = input.type().getElementType();
  const Dims kept = otherAxes(op.getAxes(), input.type().getRank());
  Tensor result(op.getType());
  forEachIndex(input.shape(), [&](DimsRef i) {
    const bool isFirst = llvm::all_of(op.getAxes(), [&](int64_t axis) { return i[axis] == 0; });
    Scalar& total = result.at(pick(i, kept));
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

Tensor compute(TopKOp op, Operands x) {
  const int64_t length = x[0]->shape().back();
  Tensor result(op.getType());
  const int64_t k = result.shape().back();
  for (int64_t row = 0; row < result.size() / k; ++row) {
    Dims order = allAxes(length);
    auto isLarger = [&](int64_t i, int64_t j) {
      const Scalar a = (*x[0])[row * length + i];
      const Scalar b = (*x[0])[row * length + j];
      return a.integer > b.integer || a.real > b.real ||
             (std::isnan(a.real) && !std::isnan(b.real));
    };
    llvm::sort(order,
               [&](int64_t i, int64_t j) { return isLarger(i, j) || (i < j && !isLarger(j, i)); });
    for (int64_t place = 0; place < k; ++place)
      result[row * k + place].integer = order[place];
  }
  return result;
}

Tensor compute(MatmulOp op, Operands x) {
  Tensor result(op.getType());
  const int64_t rows = result.shape().drop_back().back();
  const int64_t columns = result.shape().back();
  const int64_t depth = x[0]->shape().back();
  for (int64_t batch = 0; batch < result.size() / (rows * columns); ++batch)
    for (int64_t m = batch * rows; m < (batch + 1) * rows; ++m)
      for (int64_t k = 0; k < depth; ++k)
        for (int64_t n = 0; n < columns; ++n)
          result[m * columns + n].real +=
              (*x[0])[m * depth + k].real * (*x[1])[(batch * depth + k) * columns + n].real;
  return result;
}

/// How the elements of a convolution's three tensors meet.
struct Convolution {
  DimsRef input;
  /// [groups * O, I, KH, KW], whatever the op's own layout.
  DimsRef filter;
  DimsRef output;
  DimsRef strides;
  DimsRef dilations;
  int64_t top;
  int64_t left;

  /// Calls `visit(input, filter, output)` with the positions of each term of the convolution.
  template <typename Visit>
  void forEachTerm(Visit visit) const {
    const int64_t inputs = filter[1];
    const int64_t outputs = filter[0] / (input[3] / inputs);
    const int64_t taps = filter[2] * filter[3];
    forEachIndex({output[0], output[1], output[2], filter[2], filter[3]}, [&](DimsRef index) {
      const auto [n, y, x, p, q] = std::tie(index[0], index[1], index[2], index[3], index[4]);
      const int64_t row = y * strides[0] + p * dilations[0] - top;
      const int64_t column = x * strides[1] + q * dilations[1] - left;
      if (row < 0 || row >= input[1] || column < 0 || column >= input[2])
        return;
      const int64_t from = positionOf({n, row, column, 0}, input);
      const int64_t to = positionOf({n, y, x, 0}, output);
      const int64_t tap = p * filter[3] + q;
      for (int64_t o = 0; o < filter[0]; ++o)
        for (int64_t i = 0, first = o / outputs * inputs; i < inputs; ++i)
          visit(from + first + i, (o * inputs + i) * taps + tap, to + o);
    });
  }
};

/// `padding` is (top, bottom, left, right), or (top, left) in the packed ops.
template <typename Op>
Convolution describe(Op op, const Tensor& input, const Tensor& filter, const Tensor& output) {
  const DimsRef padding = op.getPadding();
  return {input.shape(),
          filter.shape(),
          output.shape(),
          op.getStrides(),
          op.getDilations(),
          padding[0],
          padding[padding.size() / 2]};
}

template <typename Op>
Tensor convolve(Op op, const Tensor& input, const Tensor& filter) {
  Tensor output(op.getType());
  describe(op, input, filter, output).forEachTerm([&](int64_t i, int64_t f, int64_t o) {
    output[o].real += input[i].real * filter[f].real;
  });
  return output;
}

Tensor compute(ConvOp op, Operands x) { return convolve(op, *x[0], *x[1]); }

Tensor compute(ConvInputGradOp op, Operands x) {
  const Tensor& output = *x[0];
  const Tensor& filter = *x[1];
  Tensor input(op.getType());
  describe(op, input, filter, output).forEachTerm([&](int64_t i, int64_t f, int64_t o) {
    input[i].real += output[o].real * filter[f].real;
  });
  return input;
}

Tensor compute(ConvFilterGradOp op, Operands x) {
  const Tensor& input = *x[0];
  const Tensor& output = *x[1];
  Tensor filter(op.getType());
  describe(op, input, filter, output).forEachTerm([&](int64_t i, int64_t f, int64_t o) {
    filter[f].real += input[i].real * output[o].real;
  });
  return filter;
}

Tensor compute(PackedConvOp op, Operands x) {
  const Tensor& packed = *x[1];
  const DimsRef shape = packed.shape(); // [groups, panels, KH, KW, I, width]
  const int64_t channels = shapeOf(op).back();
  const int64_t outputs = channels / shape[0];
  Tensor filter(packed.type().clone({channels, shape[4], shape[2], shape[3]}));
  forEachIndex(filter.shape(), [&](DimsRef i) {
    const int64_t o = i[0] % outputs;
    filter.at(i) = packed.at({i[0] / outputs, o / shape[5], i[2], i[3], i[1], o % shape[5]});
  });
  return convolve(op, *x[0], filter);
}

} // namespace

std::optional<Tensor> evaluateReduction(Operation* op, Operands operands) {
  return llvm::TypeSwitch<Operation*, std::optional<Tensor>>(op)
      .Case<ReduceOp, ScatterAddOp, TopKOp, MatmulOp, ConvOp, ConvInputGradOp, ConvFilterGradOp,
            PackedConvOp>([&](auto typed) { return compute(typed, operands); })
      .Default([](Operation*) { return std::nullopt; });
}

} // namespace tb::reference
