// The seeded choices that make a random program.

#pragma once

#include "compiler/dialect/shapes.h"
#include "compiler/reference/tensor.h"
#include "runtime/support/random.h"

namespace tb::test {

class Dice {
public:
  explicit Dice(uint64_t seed) : random_{seed} {}

  bool chance(double probability) { return random_.uniform() < probability; }
  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + random_.below(high - low + 1); }
  /// From 1 to `limit`, with every order of magnitude equally likely.
  int64_t size(int64_t limit);

  template <typename Range>
  auto among(const Range& choices) {
    return *(std::begin(choices) + random_.below(std::ssize(choices)));
  }
  template <typename T>
  T among(std::initializer_list<T> choices) {
    return among(llvm::ArrayRef(choices));
  }

  /// Some of the axes of a tensor of `rank`, in order.
  Dims axes(int64_t rank);
  Dims permutation(int64_t rank);
  int64_t divisor(int64_t number);
  /// A shape of roughly `elements`. Most axes are ragged, and some are whole vectors or 1.
  Dims shape(int64_t rank, int64_t elements);

  /// Floats lie in [-2, 2] and are mostly eighths, which tie often and add up without rounding.
  /// Integers are mostly small.
  reference::Tensor tensor(mlir::Type type);
  /// Rows of a table of `rows`, and a few that lie outside it.
  reference::Tensor indices(mlir::Type type, int64_t rows);

private:
  runtime::Random random_;
};

} // namespace tb::test
