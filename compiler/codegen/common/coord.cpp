#include "compiler/codegen/common/coord.h"

#include <numeric>

using namespace mlir;

namespace tb {
namespace {

/// The quotient by `divisor`, if the bounds leave only one.
std::optional<int64_t> fixedQuotient(const Coord& coord, int64_t divisor) {
  if (!coord.bounds || coord.bounds->low < 0 ||
      coord.bounds->low / divisor != coord.bounds->high / divisor)
    return std::nullopt;
  return coord.bounds->low / divisor;
}

} // namespace

Coord Coord::within(int64_t size) const {
  Bounds known = bounds.value_or(Bounds{0, size - 1});
  return {base, step, multiple,
          Bounds{std::clamp<int64_t>(known.low, 0, size - 1),
                 std::clamp<int64_t>(known.high, 0, size - 1)}};
}

Value CoordMath::lanes(const Coord& coord) {
  if (coord.isScattered())
    return coord.base;
  Value first = code_.spread(code_.resize(coord.base, code_.builder().getI32Type()));
  return code_.add(first, code_.ramp(coord.step));
}

Value CoordMath::value(const Coord& coord) { return coord.isUniform() ? coord.base : lanes(coord); }

Coord CoordMath::add(const Coord& lhs, const Coord& rhs) {
  std::optional<Bounds> bounds;
  if (lhs.bounds && rhs.bounds)
    bounds = {lhs.bounds->low + rhs.bounds->low, lhs.bounds->high + rhs.bounds->high};
  if (lhs.isScattered() || rhs.isScattered())
    return {.base = code_.add(lanes(lhs), lanes(rhs)), .bounds = bounds};
  return {code_.add(lhs.base, rhs.base), lhs.step + rhs.step, std::gcd(lhs.multiple, rhs.multiple),
          bounds};
}

Coord CoordMath::mul(const Coord& lhs, int64_t rhs) {
  std::optional<Bounds> bounds;
  if (lhs.bounds) {
    auto [low, high] = std::minmax({lhs.bounds->low * rhs, lhs.bounds->high * rhs});
    bounds = {low, high};
  }
  return {code_.mul(lhs.base, rhs), lhs.step * rhs, lhs.multiple * std::abs(rhs), bounds};
}

/// Whether all lanes have the same quotient by `blockSize`.
bool CoordMath::staysInOneBlock(const Coord& coord, int64_t blockSize) const {
  return coord.isUniform() || (coord.isContiguous() && coord.multiple % code_.lanes() == 0 &&
                               blockSize % code_.lanes() == 0);
}

Coord CoordMath::div(const Coord& lhs, int64_t rhs) {
  if (rhs == 1)
    return lhs;
  if (std::optional<int64_t> quotient = fixedQuotient(lhs, rhs))
    return constant(*quotient);
  return {code_.div(staysInOneBlock(lhs, rhs) ? lhs.base : lanes(lhs), rhs)};
}

Coord CoordMath::rem(const Coord& lhs, int64_t rhs) {
  if (rhs == 1)
    return constant(0);
  if (std::optional<int64_t> quotient = fixedQuotient(lhs, rhs))
    return add(lhs, -*quotient * rhs);
  if (staysInOneBlock(lhs, rhs))
    return {code_.rem(lhs.base, rhs), lhs.step, std::gcd(lhs.multiple, rhs)};
  return {code_.rem(lanes(lhs), rhs)};
}

Coord CoordMath::flatten(ArrayRef<Coord> coords, ArrayRef<int64_t> shape) {
  Coord position = constant(0);
  for (auto [coord, size] : llvm::zip_equal(coords, shape))
    if (size != 1)
      position = add(mul(position, size), coord);
  return position;
}

Coords CoordMath::unflatten(Coord position, ArrayRef<int64_t> shape) {
  Coords coords(shape.size(), constant(0));
  int64_t remaining = ShapedType::getNumElements(shape);
  for (size_t axis = shape.size(); remaining > 1;) {
    int64_t size = shape[--axis];
    remaining /= size;
    if (remaining == 1) {
      coords[axis] = position;
    } else {
      coords[axis] = rem(position, size);
      position = div(position, size);
    }
  }
  return coords;
}

} // namespace tb
