#include "test/cuda/device/view.h"

#include <algorithm>

namespace tb::stand_in {
namespace {

/// Calls `visit` with the offset in bytes of each element.
template <typename Visit>
void forEachElement(const View& view, const Visit& visit) {
  const auto& [extents, strides] = std::tie(view.extents, view.strides);
  uint64_t bytes = bytesOf(view.format);
  for (int64_t a = 0; a < extents[0]; ++a)
    for (int64_t b = 0; b < extents[1]; ++b)
      for (int64_t c = 0; c < extents[2]; ++c)
        for (int64_t d = 0; d < extents[3]; ++d)
          visit((a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3]) * bytes);
}

View inMemoryOrder(const View& view) {
  std::array axes = {0, 1, 2, 3};
  std::ranges::sort(axes, std::greater(), [&](int axis) { return view.strides[axis]; });
  return view.permuted(axes);
}

void appendRanges(const View& view, std::vector<Range>& ranges) {
  uint64_t bytes = bytesOf(view.format);
  forEachElement(inMemoryOrder(view),
                 [&](uint64_t offset) { append(ranges, {view.address + offset, bytes}); });
}

} // namespace

Range View::span() const {
  int64_t last = 0;
  for (int axis = 0; axis < 4; ++axis)
    last += (extents[axis] - 1) * strides[axis];
  return {address, (last + 1) * bytesOf(format)};
}

bool View::overlapsItself() const {
  View sorted = inMemoryOrder(*this);
  int64_t last = 0;
  for (int axis = 3; axis >= 0; --axis) {
    if (sorted.extents[axis] > 1 && sorted.strides[axis] <= last)
      return true;
    last += (sorted.extents[axis] - 1) * sorted.strides[axis];
  }
  return false;
}

View View::permuted(const std::array<int, 4>& axes) const {
  View result = *this;
  for (int axis = 0; axis < 4; ++axis) {
    result.extents[axis] = extents[axes[axis]];
    result.strides[axis] = strides[axes[axis]];
  }
  return result;
}

std::vector<double> View::read(DeviceMemory& memory, Effects& effects) const {
  const std::byte* base = memory.resolve(span());
  std::vector<double> values;
  values.reserve(elements());
  forEachElement(*this, [&](uint64_t offset) { values.push_back(decode(format, base + offset)); });
  appendRanges(*this, effects.reads);
  return values;
}

void View::write(const std::vector<double>& values, DeviceMemory& memory, Effects& effects) const {
  std::byte* base = memory.resolve(span());
  const double* value = values.data();
  forEachElement(*this, [&](uint64_t offset) { encode(format, *value++, base + offset); });
  appendRanges(*this, effects.writes);
}

} // namespace tb::stand_in
