// What convolutions and matrix products have in common: their checks, and their engines' flaws.

#pragma once

#include "test/cuda/device/stream.h"
#include "test/cuda/device/view.h"

namespace tb::stand_in {

/// How an engine departs from exact arithmetic.
struct Numerics {
  Format inputs = Format::F64;
  /// The sum is made in two halves, and each is rounded to this.
  Format partialSums = Format::F64;
  bool variesBetweenRuns = false;
};

/// result = alpha * multiply(left, right) + beta * addend
struct Product {
  View left, right, addend, result;
  double alpha = 1;
  double beta = 0;
  /// Linear in each operand.
  std::function<std::vector<double>(const std::vector<double>&, const std::vector<double>&)>
      multiply;
  /// Multiplications, weighted by the engine's slowness.
  double cost = 0;

  EngineUse use;
  Numerics numerics;
  Address workspace = 0;
};

/// Checks the product's memory and queues it. `use.operation` is also its planted fault's name.
void submitProduct(Product product, Stream& stream);

} // namespace tb::stand_in
