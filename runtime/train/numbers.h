// What --verify and the search for a NaN need to know of a tensor's bytes.

#pragma once

#include "runtime/artifact/schema_generated.h"

#include <cstddef>
#include <span>

namespace tb::runtime {

/// Later ones are surer signs of trouble: programs use -inf on purpose, as a mask.
enum class Flaw : uint8_t { None, MinusInfinity, Infinity, NotANumber };

Flaw worstFlaw(schema::DType dtype, std::span<const std::byte> bytes);

/// How far a tensor lies from the one that was expected, by sums over the elements that are finite
/// in both.
struct Distance {
  size_t elements = 0;
  size_t unequal = 0;
  double squaredError = 0;
  /// Of the expected tensor.
  double squaredSize = 0;
  bool expectedIsFinite = true;
  bool actualIsFinite = true;
  bool areWholeNumbers = true;

  /// The root mean squares of the expected tensor, and of the difference.
  double size() const;
  double error() const;

  /// The error over `scale`, or infinity if the expected tensor alone is finite. Where that is not,
  /// the two may have spread an overflow differently, which is no error.
  double relativeTo(double scale) const;
};

/// Both have the same size.
Distance measureDistance(schema::DType dtype, std::span<const std::byte> expected,
                         std::span<const std::byte> actual);

} // namespace tb::runtime
