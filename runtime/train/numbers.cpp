#include "runtime/train/numbers.h"

#include "runtime/artifact/variable.h"
#include "runtime/support/tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tb::runtime {
namespace {

/// Tensors are widened a block at a time, since one may take a gigabyte as it is.
constexpr size_t kBlockBytes = size_t{1} << 14;

std::vector<double> blockAt(schema::DType dtype, std::span<const std::byte> bytes, size_t offset) {
  const auto block = bytes.subspan(offset, std::min(kBlockBytes, bytes.size() - offset));
  std::vector<double> numbers(block.size() / elementBytes(dtype));
  // Every value has a counterpart in F64.
  static_cast<void>(convertElements(elementType(dtype), block, ElementType::F64,
                                    std::as_writable_bytes(std::span(numbers))));
  return numbers;
}

} // namespace

Flaw worstFlaw(schema::DType dtype, std::span<const std::byte> bytes) {
  Flaw worst = Flaw::None;
  for (size_t offset = 0; offset < bytes.size(); offset += kBlockBytes)
    for (const double number : blockAt(dtype, bytes, offset)) {
      if (std::isnan(number))
        return Flaw::NotANumber;
      if (std::isinf(number))
        worst = std::max(worst, number > 0 ? Flaw::Infinity : Flaw::MinusInfinity);
    }
  return worst;
}

double Distance::size() const {
  return elements == 0 ? 0 : std::sqrt(squaredSize / static_cast<double>(elements));
}

double Distance::error() const {
  return elements == 0 ? 0 : std::sqrt(squaredError / static_cast<double>(elements));
}

double Distance::relativeTo(double scale) const {
  if (expectedIsFinite && !actualIsFinite)
    return std::numeric_limits<double>::infinity();
  return squaredError == 0 ? 0 : error() / scale;
}

Distance measureDistance(schema::DType dtype, std::span<const std::byte> expected,
                         std::span<const std::byte> actual) {
  Distance distance;
  for (size_t offset = 0; offset < expected.size(); offset += kBlockBytes) {
    const std::vector<double> wanted = blockAt(dtype, expected, offset);
    const std::vector<double> found = blockAt(dtype, actual, offset);
    for (size_t i = 0; i < wanted.size(); ++i) {
      distance.expectedIsFinite &= std::isfinite(wanted[i]);
      distance.actualIsFinite &= std::isfinite(found[i]);
      if (!std::isfinite(wanted[i]) || !std::isfinite(found[i]))
        continue;
      const double error = found[i] - wanted[i];
      ++distance.elements;
      distance.unequal += error != 0 ? 1 : 0;
      distance.squaredError += error * error;
      distance.squaredSize += wanted[i] * wanted[i];
      distance.areWholeNumbers = distance.areWholeNumbers && wanted[i] == std::trunc(wanted[i]) &&
                                 found[i] == std::trunc(found[i]);
    }
  }
  return distance;
}

} // namespace tb::runtime
