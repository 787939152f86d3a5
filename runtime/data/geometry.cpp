#include "runtime/data/geometry.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <cmath>

namespace tb::runtime {
namespace {

constexpr int kWindowAttempts = 10;

/// Rounds halves to even, as Python does.
int64_t roundToEven(double value) { return std::llrint(value); }

Image renderCropped(const LazyImage& source, Rect wanted) {
  const int64_t left = std::max<int64_t>(wanted.x, 0);
  const int64_t top = std::max<int64_t>(wanted.y, 0);
  const Rect inside{left, top, std::min(wanted.x + wanted.width, source.size.width) - left,
                    std::min(wanted.y + wanted.height, source.size.height) - top};
  if (inside == wanted)
    return source.render(wanted);

  // A window that misses the image still needs a pixel of it, to learn its channels.
  const bool overlaps = inside.width > 0 && inside.height > 0;
  const Image part = source.render(overlaps ? inside : Rect{0, 0, 1, 1});
  Image padded(wanted.size(), part.channels());
  if (overlaps)
    padded.paste(part, Rect::of(part.size()), left - wanted.x, top - wanted.y);
  return padded;
}

template <int64_t kChannels>
void mirrorInPlace(Image& image) {
  for (int64_t y = 0; y < image.size().height; ++y) {
    uint8_t* left = image.row(y);
    uint8_t* right = left + image.rowBytes() - kChannels;
    for (; left < right; left += kChannels, right -= kChannels)
      std::swap_ranges(left, left + kChannels, right);
  }
}

/// The last column becomes the first row.
Image turned(const Image& image) {
  const auto [width, height] = image.size();
  const int64_t channels = image.channels();
  Image result({height, width}, image.channels());
  for (int64_t y = 0; y < height; ++y)
    for (int64_t x = 0; x < width; ++x)
      std::copy_n(image.row(y) + x * channels, channels, result.row(width - 1 - x) + y * channels);
  return result;
}

int64_t centreOffset(int64_t length, int64_t side) {
  if (length < side)
    return -((side - length) / 2);
  return roundToEven(static_cast<double>(length - side) / 2);
}

/// The largest central window whose aspect lies in the range.
Rect largestWindow(Size size, Range aspect) {
  const int64_t width = std::clamp<int64_t>(
      roundToEven(static_cast<double>(size.height) * aspect.high), 1, size.width);
  const int64_t height = std::clamp<int64_t>(
      roundToEven(static_cast<double>(size.width) / aspect.low), 1, size.height);
  return {(size.width - width) / 2, (size.height - height) / 2, width, height};
}

} // namespace

LazyImage crop(LazyImage source, Rect window) {
  return {window.size(), [source = std::move(source), window](Rect region) {
            region.x += window.x;
            region.y += window.y;
            return renderCropped(source, region);
          }};
}

LazyImage mirror(LazyImage source) {
  const Size size = source.size;
  return {size, [source = std::move(source)](Rect region) {
            region.x = source.size.width - region.x - region.width;
            Image image = source.render(region);
            if (image.channels() == 1)
              mirrorInPlace<1>(image);
            else
              mirrorInPlace<3>(image);
            return image;
          }};
}

LazyImage quarterTurn(LazyImage source) {
  const Size size{source.size.height, source.size.width};
  return {size, [source = std::move(source)](Rect region) {
            return turned(source.render({source.size.width - region.y - region.height, region.x,
                                         region.height, region.width}));
          }};
}

Size withShorterSide(Size size, int64_t side) {
  if (size.width <= size.height)
    return {side, side * size.height / size.width};
  return {side * size.width / size.height, side};
}

Rect centreWindow(Size size, int64_t side) {
  return {centreOffset(size.width, side), centreOffset(size.height, side), side, side};
}

Rect randomWindow(Size size, int64_t side, int64_t padding, Random& random) {
  if (std::min(size.width, size.height) + 2 * padding < side)
    throw Error("the image is {}x{}, too small for a `random_crop` of {} with a padding of {}",
                size.width, size.height, side, padding);
  const int64_t x = random.below(size.width + 2 * padding - side + 1) - padding;
  const int64_t y = random.below(size.height + 2 * padding - side + 1) - padding;
  return {x, y, side, side};
}

Rect randomAreaWindow(Size size, Range area, Range aspect, Random& random) {
  const double whole = static_cast<double>(size.width) * static_cast<double>(size.height);
  for (int attempt = 0; attempt < kWindowAttempts; ++attempt) {
    const double pixels = whole * random.uniform(area.low, area.high);
    const double ratio = std::exp(random.uniform(std::log(aspect.low), std::log(aspect.high)));
    const int64_t width = roundToEven(std::sqrt(pixels * ratio));
    const int64_t height = roundToEven(std::sqrt(pixels / ratio));
    if (width < 1 || width > size.width || height < 1 || height > size.height)
      continue;
    const int64_t x = random.below(size.width - width + 1);
    const int64_t y = random.below(size.height - height + 1);
    return {x, y, width, height};
  }
  return largestWindow(size, aspect);
}

} // namespace tb::runtime
