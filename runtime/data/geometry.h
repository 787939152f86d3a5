// The transforms that move pixels. Sizes and offsets are rounded as torchvision rounds them, since
// a shift of one pixel changes the predictions of published weights.

#pragma once

#include "runtime/data/resample.h"
#include "runtime/support/random.h"

namespace tb::runtime {

struct Range {
  double low;
  double high;
};

/// `window` may reach outside the image, where it is black.
LazyImage crop(LazyImage source, Rect window);

/// Swaps left and right.
LazyImage mirror(LazyImage source);

/// Turns the image counter-clockwise by a right angle.
LazyImage quarterTurn(LazyImage source);

/// The size with the same aspect whose shorter side is `side`.
Size withShorterSide(Size size, int64_t side);

Rect centreWindow(Size size, int64_t side);

/// A square anywhere in the image after `padding` has been added on every side.
Rect randomWindow(Size size, int64_t side, int64_t padding, Random& random);

/// A window with a random fraction of the image's area and a random ratio of width to height.
Rect randomAreaWindow(Size size, Range area, Range aspect, Random& random);

} // namespace tb::runtime
