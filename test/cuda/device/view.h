#pragma once

#include "test/cuda/device/memory.h"
#include "test/cuda/device/numbers.h"

#include <array>

namespace tb::stand_in {

/// A strided array in device memory. Its values travel as doubles, with the last axis fastest.
struct View {
  using Shape = std::array<int64_t, 4>;

  Format format;
  Shape extents;
  /// In elements.
  Shape strides;
  Address address = 0;

  int64_t elements() const { return extents[0] * extents[1] * extents[2] * extents[3]; }

  /// From the first byte to the last, with any gaps.
  Range span() const;

  /// Whether some elements may have the same address.
  bool overlapsItself() const;

  /// The same elements, with the axes in the given order.
  View permuted(const std::array<int, 4>& axes) const;

  std::vector<double> read(DeviceMemory& memory, Effects& effects) const;
  void write(const std::vector<double>& values, DeviceMemory& memory, Effects& effects) const;
};

} // namespace tb::stand_in
