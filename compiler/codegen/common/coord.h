// Index arithmetic for a whole vector of elements at once. It tracks how an index varies over the
// lanes, which decides whether an access is a broadcast, a plain load or a gather.

#pragma once

#include "compiler/codegen/common/code_builder.h"

#include <optional>

namespace tb {

/// Inclusive.
struct Bounds {
  int64_t low;
  int64_t high;
};

/// One component of an index. Lane l has `base + l * step`, unless `base` is itself a vector.
struct Coord {
  mlir::Value base;
  int64_t step = 0;
  /// `base` is known to be a multiple of this. Zero means that it is zero.
  int64_t multiple = 1;
  /// Of the lanes that are wanted, if any are known.
  std::optional<Bounds> bounds = std::nullopt;

  /// The same, given that the wanted lanes lie in [0, size).
  Coord within(int64_t size) const;
  /// Whether all wanted lanes, or none, are known to lie in [0, size).
  bool isWithin(int64_t size) const { return bounds && bounds->low >= 0 && bounds->high < size; }
  bool isOutside(int64_t size) const { return bounds && (bounds->high < 0 || bounds->low >= size); }

  bool isScattered() const { return CodeBuilder::isVector(base); }
  bool isUniform() const { return step == 0 && !isScattered(); }
  bool isContiguous() const { return step == 1 && !isScattered(); }
};

using Coords = llvm::SmallVector<Coord, 6>;

/// The results are meaningful only in lanes where the operands are not negative.
class CoordMath {
public:
  explicit CoordMath(CodeBuilder& code) : code_(code) {}

  Coord constant(int64_t value) {
    return {code_.index(value), 0, std::abs(value), Bounds{value, value}};
  }
  Coord add(const Coord& lhs, const Coord& rhs);
  Coord add(const Coord& lhs, int64_t rhs) { return rhs == 0 ? lhs : add(lhs, constant(rhs)); }
  Coord mul(const Coord& lhs, int64_t rhs);
  Coord div(const Coord& lhs, int64_t rhs);
  Coord rem(const Coord& lhs, int64_t rhs);

  /// A uniform index, or a vector of i32.
  mlir::Value value(const Coord& coord);
  /// Whether `coord` lies in [0, size).
  mlir::Value inRange(const Coord& coord, int64_t size) { return code_.below(value(coord), size); }

  /// The row-major position of `coords` in `shape`, and its inverse.
  Coord flatten(llvm::ArrayRef<Coord> coords, llvm::ArrayRef<int64_t> shape);
  Coords unflatten(Coord position, llvm::ArrayRef<int64_t> shape);

private:
  mlir::Value lanes(const Coord& coord);
  bool staysInOneBlock(const Coord& coord, int64_t blockSize) const;

  CodeBuilder& code_;
};

} // namespace tb
