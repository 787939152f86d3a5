#pragma once

#include "runtime/data/image.h"

namespace tb::runtime {

enum class Filter : uint8_t { Bilinear, Bicubic };

/// Stretches `source` to `size`, with antialiasing. The pixels are those of Pillow's `resize`.
LazyImage resample(LazyImage source, Size size, Filter filter);

} // namespace tb::runtime
