#include "compiler/reference/evaluate.h"

#include "compiler/dialect/winograd.h"

#include "llvm/ADT/TypeSwitch.h"

#include <bit>

using namespace mlir;

namespace tb::reference {
namespace {

Tensor transposed(const Tensor& input, DimsRef permutation) {
  Tensor result(input.type().clone(pick(input.shape(), permutation)));
  forEachIndex(input.shape(), [&](DimsRef i) { result.at(pick(i, permutation)) = input.at(i); });
  return result;
}

Tensor multiply(const Tensor& lhs, const Tensor& rhs, Type type) {
  Tensor result(type);
  const int64_t rows = result.shape().drop_back().back();
  const int64_t columns = result.shape().back();
  const int64_t depth = lhs.shape().back();
  for (int64_t batch = 0; batch < result.size() / (rows * columns); ++batch)
    for (int64_t m = batch * rows; m < (batch + 1) * rows; ++m)
      for (int64_t k = 0; k < depth; ++k)
        for (int64_t n = 0; n < columns; ++n)
          result[m * columns + n].real +=
              lhs[m * depth + k].real * rhs[(batch * depth + k) * columns + n].real;
  return result;
}

Tensor compute(MatmulOp op, Operands x) { return multiply(*x[0], *x[1], op.getType()); }

Tensor compute(LibraryMatmulOp op, Operands x) {
  const Dims axes = allAxes(rankOf(op));
  return multiply(transposed(*x[0], swapLastAxes(axes, op.getTransposeLhs())),
                  transposed(*x[1], swapLastAxes(axes, op.getTransposeRhs())), op.getType());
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

template <typename Op>
Tensor inputGradient(Op op, const Tensor& output, const Tensor& filter) {
  Tensor input(op.getType());
  describe(op, input, filter, output).forEachTerm([&](int64_t i, int64_t f, int64_t o) {
    input[i].real += output[o].real * filter[f].real;
  });
  return input;
}

template <typename Op>
Tensor filterGradient(Op op, const Tensor& input, const Tensor& output, Type type) {
  Tensor filter(type);
  describe(op, input, filter, output).forEachTerm([&](int64_t i, int64_t f, int64_t o) {
    filter[f].real += input[i].real * output[o].real;
  });
  return filter;
}

Tensor compute(ConvOp op, Operands x) { return convolve(op, *x[0], *x[1]); }

Tensor compute(ConvInputGradOp op, Operands x) { return inputGradient(op, *x[0], *x[1]); }

Tensor compute(ConvFilterGradOp op, Operands x) {
  return filterGradient(op, *x[0], *x[1], op.getType());
}

Tensor compute(LibraryConvOp op, Operands x) {
  const Dims toPlain = {0, 3, 1, 2};
  if (op.getKind() == ConvKind::Output)
    return convolve(op, *x[0], transposed(*x[1], toPlain));
  if (op.getKind() == ConvKind::Input)
    return inputGradient(op, *x[0], transposed(*x[1], toPlain));
  const Type plain = tensorType(op).clone(pick(shapeOf(op), toPlain));
  return transposed(filterGradient(op, *x[0], *x[1], plain), inversePermutation(toPlain));
}

/// Each place in a 2 x 2 of the result is a 4 x 4 convolution of stride 2, with a filter of its
/// own.
Tensor convolveByWinograd(PackedConvOp op, const Tensor& input, const Tensor& filter) {
  using namespace winograd;
  Tensor output(op.getType());
  const DimsRef shape = output.shape();
  forEachIndex({std::min(kOutputs, shape[1]), std::min(kOutputs, shape[2])}, [&](DimsRef place) {
    Tensor plain(filter.type());
    forEachIndex(plain.shape(), [&](DimsRef i) {
      forEachIndex({kInputs, kInputs}, [&](DimsRef k) {
        plain.at(i).real += kOutput.at[place[0]][k[0]] * kOutput.at[place[1]][k[1]] *
                            filter.at({i[0], i[1], k[0], k[1]}).real * kInput.at[k[0]][i[2]] *
                            kInput.at[k[1]][i[3]];
      });
    });
    Tensor part(output.type().clone({shape[0], windowCount(shape[1] - place[0], 1, kOutputs),
                                     windowCount(shape[2] - place[1], 1, kOutputs), shape[3]}));
    const Dims strides = {kOutputs, kOutputs};
    Convolution conv = describe(op, input, plain, part);
    conv.strides = strides;
    conv.forEachTerm(
        [&](int64_t i, int64_t f, int64_t o) { part[o].real += input[i].real * plain[f].real; });
    forEachIndex(part.shape(), [&](DimsRef i) {
      output.at({i[0], kOutputs * i[1] + place[0], kOutputs * i[2] + place[1], i[3]}) = part.at(i);
    });
  });
  return output;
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
  return op.getMethod() == ConvMethod::Winograd ? convolveByWinograd(op, *x[0], filter)
                                                : convolve(op, *x[0], filter);
}

/// The low or the high numbers of a tensor of pairs.
Tensor unpair(const Tensor& pairs, bool high) {
  Tensor numbers(pairs.type().clone(BFloat16Type::get(pairs.type().getContext())));
  for (auto [number, pair] : llvm::zip_equal(numbers, pairs)) {
    const auto bits = static_cast<uint32_t>(pair.integer);
    number.real = std::bit_cast<float>(high ? bits & 0xFFFF0000 : bits << 16);
  }
  return numbers;
}

template <typename Op>
Tensor contract(Op op, Operands x) {
  if (x[0]->isFloat()) {
    Tensor result = compute(op, x);
    for (Scalar& element : result)
      element.real = rounded(element.real, elementType(op));
    return result;
  }
  auto ofHalves = [&](bool high) {
    const Tensor lhs = unpair(*x[0], high);
    const Tensor rhs = unpair(*x[1], high);
    return compute(op, {&lhs, &rhs});
  };
  Tensor result = ofHalves(false);
  for (auto [total, term] : llvm::zip_equal(result, ofHalves(true)))
    total.real += term.real;
  return result;
}

} // namespace

std::optional<Tensor> evaluateContraction(Operation* op, Operands operands) {
  return llvm::TypeSwitch<Operation*, std::optional<Tensor>>(op)
      .Case<MatmulOp, ConvOp, ConvInputGradOp, ConvFilterGradOp, PackedConvOp, LibraryConvOp,
            LibraryMatmulOp>([&](auto typed) { return contract(typed, operands); })
      .Default([](Operation*) { return std::nullopt; });
}

} // namespace tb::reference
