#include "test/unit/programs/steps.h"

using namespace mlir;

namespace tb::test {
namespace {

/// The most multiply-adds in a contraction, which the interpreter does in some tens of
/// milliseconds.
constexpr int64_t kMaxProducts = 12'000'000;

Combiner combinerFor(Author& a, Value x) {
  if (!a.allowsKink(x))
    return Combiner::Sum;
  return a.dice.among({Combiner::Sum, Combiner::Sum, Combiner::Max, Combiner::Min});
}

/// Often all axes but the last, which is what a convolution's kernel can take in.
Dims axesToReduce(Author& a, Value x) {
  return rankOf(x) > 1 && a.dice.chance(0.4) ? allAxes(rankOf(x) - 1) : a.dice.axes(rankOf(x));
}

/// The length of a contraction's new axis, given what each step along it costs.
int64_t newAxis(Author& a, int64_t products, int64_t resultElements, int64_t operandElements) {
  const int64_t limit = std::min({kMaxProducts / products, a.maxElements / resultElements,
                                  a.maxElements / operandElements, int64_t{700}});
  const int64_t length = std::max(a.dice.size(limit), a.dice.size(limit));
  return length >= 16 && a.dice.chance(0.3) ? length / 16 * 16 : length;
}

/// The attributes and the three shapes of a convolution.
struct Convolution {
  Dims strides;
  Dims dilations;
  Dims padding;
  int64_t groups = 1;
  Dims input;
  Dims filter;
  Dims output;

  template <typename Op>
  Value create(const TensorBuilder& b, DimsRef shape, Value lhs, Value rhs) const {
    return b.create<Op>(tensorType(lhs).clone(shape), lhs, rhs, strides, dilations, padding,
                        groups);
  }
};

/// Chooses the window along one axis of an input of `length`, and returns its taps.
int64_t addAxis(Dice& dice, Convolution& conv, int64_t length, bool isPointwise) {
  const int64_t taps = isPointwise ? 1 : dice.among({1, 2, 3, 3, 3, 4, 5, 7});
  conv.strides.push_back(dice.among({1, 1, 1, 2, 2, 3, 4}));
  conv.dilations.push_back(dice.among({1, 1, 1, 1, 2, 3}));
  const int64_t span = (taps - 1) * conv.dilations.back() + 1;
  const bool isUsual = dice.chance(0.5);
  const int64_t before = isUsual ? span / 2 : dice.size(span + 1) - 1;
  const int64_t after = isUsual ? span / 2 : dice.size(span + 1) - 1;
  conv.padding.append({before, std::max(after, span - length - before)});
  return taps;
}

Convolution convolutionOf(Author& a, DimsRef input) {
  Convolution conv{.input = Dims(input)};
  const bool isPointwise = a.dice.chance(0.25);
  const int64_t height = addAxis(a.dice, conv, input[1], isPointwise);
  const int64_t width = addAxis(a.dice, conv, input[2], isPointwise);
  conv.groups = a.dice.chance(0.35) ? a.dice.divisor(input[3]) : 1;
  conv.filter = {conv.groups, input[3] / conv.groups, height, width};
  conv.output = convShape(input, conv.filter, conv.strides, conv.dilations, conv.padding);

  const int64_t outputs = elementCount(conv.output);
  const int64_t weights = elementCount(conv.filter);
  conv.filter.front() *= newAxis(a, outputs / conv.groups * weights, outputs, weights);
  conv.output.back() = conv.filter.front();
  return conv;
}

/// What follows a convolution in a residual network, and may share its kernel.
Value addEpilogue(Author& a, Value y) {
  const TensorBuilder b = a.draft.builder();
  if (a.dice.chance(0.4)) {
    const Value shortcut = a.input(shapeOf(y), elementType(y));
    y = b.add(y, shortcut);
    a.draft.overwrite(shortcut, y);
  }
  for (int64_t left = a.dice.between(0, 2); left > 0; --left) {
    const Value terms = a.dice.chance(0.5) ? y : b.mul(y, a.operandLike(y));
    a.draft.output(b.reduce(combinerFor(a, terms), terms, {0, 1, 2}));
  }
  return y;
}

} // namespace

Value reduce(Author& a, Value x) {
  if (isBool(x))
    return {};
  const Combiner combiner = combinerFor(a, x);
  return a.draft.builder().reduce(combiner, x, axesToReduce(a, x));
}

Value normalize(Author& a, Value x) {
  if (isBool(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  const Dims axes = axesToReduce(a, x);
  auto statistic = [&](Value terms) {
    const Value reduced = a.tamed(b.reduce(combinerFor(a, terms), terms, axes));
    return b.broadcast(reduced, shapeOf(x), otherAxes(axes, rankOf(x)));
  };
  const Value centred = b.sub(x, statistic(x));
  return b.mul(centred, statistic(b.mul(x, a.dice.chance(0.5) ? x : a.operandLike(x))));
}

Value pool(Author& a, Value x) {
  if (rankOf(x) < 2 || isBool(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  const Combiner combiner = combinerFor(a, x);
  const int64_t first = a.dice.between(0, rankOf(x) - 2);
  for (const int64_t axis : {first + 1, first}) {
    const int64_t size = std::min(a.dice.between(2, 3), shapeOf(x)[axis]);
    x = b.create<WindowOp>(x, axis, size, a.dice.between(size - 1, size) + (size == 1));
  }
  return b.reduce(combiner, x, {first + 1, first + 3});
}

Value scatterAdd(Author& a, Value x) {
  if (isBool(x))
    return {};
  const int64_t indexRank = a.dice.between(0, rankOf(x));
  const int64_t batchRank = a.dice.between(0, indexRank);
  Dims shape(shapeOf(x).take_front(batchRank));
  llvm::append_range(shape, shapeOf(x).drop_front(indexRank));
  const int64_t limit = std::max<int64_t>(a.maxElements / elementCount(shape), 1);
  const int64_t rows = a.dice.chance(0.4) ? a.dice.between(1, limit) : a.dice.size(limit);
  shape.insert(shape.begin() + batchRank, rows);
  const auto type = RankedTensorType::get(shapeOf(x).take_front(indexRank), a.integer());
  const Value indices = a.draft.input(a.dice.indices(type, rows));
  return a.draft.builder().create<ScatterAddOp>(tensorType(x).clone(shape), x, indices, batchRank);
}

Value topK(Author& a, Value x) {
  if (rankOf(x) == 0 || isBool(x) || !a.draft.isExact(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  Dims shape(shapeOf(x));
  const int64_t limit = std::min<int64_t>(shape.back(), 100);
  shape.back() = a.dice.chance(0.6) ? a.dice.between(1, limit) : a.dice.size(limit);
  const Value best = b.create<TopKOp>(RankedTensorType::get(shape, b.builder().getI32Type()), x);
  if (a.dice.chance(0.5))
    return best;
  a.draft.output(best);
  return b.create<GatherOp>(x, best, rankOf(x) - 1);
}

Value matmul(Author& a, Value x) {
  if (rankOf(x) < 2 || !isFloat(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  const bool isLeft = a.dice.chance(0.6);
  const int64_t summed = rankOf(x) - (isLeft ? 1 : 2);
  const int64_t free = rankOf(x) - (isLeft ? 2 : 1);
  const int64_t elements = elementCount(shapeOf(x));
  Dims shape(shapeOf(x));
  shape[free] = shape[summed];
  shape[summed] = newAxis(a, elements, elements / shapeOf(x)[summed], elements / shapeOf(x)[free]);
  const Value other = a.operand(shape, elementType(x));
  return isLeft ? b.create<MatmulOp>(x, other) : b.create<MatmulOp>(other, x);
}

Value convolve(Author& a, Value x) {
  if (rankOf(x) != 4 || !isFloat(x))
    return {};
  const TensorBuilder b = a.draft.builder();
  const Convolution conv = convolutionOf(a, shapeOf(x));
  if (elementCount(conv.output) > a.maxElements ||
      elementCount(conv.output) / conv.output.back() * elementCount(conv.filter) > kMaxProducts)
    return {};
  auto operand = [&](DimsRef shape) { return a.operand(shape, elementType(x)); };
  if (a.dice.chance(0.25))
    return conv.create<ConvFilterGradOp>(b, conv.filter, x, operand(conv.output));
  const Value filter = operand(conv.filter);
  if (a.dice.chance(0.2))
    return b.add(x, conv.create<ConvInputGradOp>(b, conv.input, operand(conv.output), filter));
  return addEpilogue(a, a.tamed(conv.create<ConvOp>(b, conv.output, x, filter)));
}

} // namespace tb::test
