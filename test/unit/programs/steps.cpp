#include "test/unit/programs/steps.h"

#include <cmath>

using namespace mlir;

namespace tb::test {
namespace {

constexpr int64_t kMaxLiteralElements = 400;

/// The elements of `value` in `shape`, cut short or padded.
Value refit(const TensorBuilder& b, Value value, DimsRef shape) {
  const int64_t have = elementCount(shapeOf(value));
  const int64_t want = elementCount(shape);
  if (have == want)
    return b.reshape(value, shape);
  const Value flat = b.reshape(value, have);
  const Dims start = {0};
  return b.reshape(have > want ? b.slice(flat, want, start) : b.pad(flat, want, start), shape);
}

} // namespace

Value Author::input(DimsRef shape, Type element) {
  return draft.input(dice.tensor(RankedTensorType::get(shape, element)));
}

Value Author::operand(DimsRef shape, Type element) {
  const TensorBuilder b = draft.builder();
  const auto type = RankedTensorType::get(shape, element);
  const auto rank = std::ssize(shape);

  const auto same = llvm::filter_to_vector(history, [&](Value v) { return v.getType() == type; });
  if (!same.empty() && dice.chance(0.25))
    return dice.among(same);
  if (const Value other = dice.among(history); elementType(other) == element && dice.chance(0.1))
    return refit(b, other, shape);
  if (rank > 0 && dice.chance(0.3)) {
    const Dims axes = dice.chance(0.5) ? Dims{rank - 1} : dice.axes(rank);
    return b.broadcast(operand(pick(shape, axes), element), shape, axes);
  }
  // These are the numbers that simplification looks for.
  if (dice.chance(0.15))
    return b.splat(type, element.isInteger(1) ? dice.between(0, 1) : dice.between(-1, 2));
  if (type.getNumElements() <= kMaxLiteralElements && dice.chance(0.2))
    return b.constant(toAttribute(dice.tensor(type)));
  if (rank > 0 && dice.chance(0.1)) {
    const int64_t axis = dice.between(0, rank - 1);
    return tamed(b.cast(b.iota(shape, integer(), axis), element));
  }
  return input(shape, element);
}

Value Author::exactOperandLike(Value like) {
  const Value value = operandLike(like);
  return draft.isExact(value) ? value : input(shapeOf(like), elementType(like));
}

Value Author::tamed(Value value) {
  const double size = isFloat(value) ? draft.magnitude(value) : 0;
  if (size <= 4)
    return value;
  const TensorBuilder b = draft.builder();
  return b.mul(value, b.splatLike(value, std::ldexp(1.0, 1 - std::ilogb(size))));
}

} // namespace tb::test
