#include "runtime/data/image.h"

#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime {
namespace {

/// Enough for a 108-megapixel camera. A header that claims more would exhaust the memory.
constexpr int64_t kMaxPixels = int64_t{1} << 27;

/// The weights of ITU-R BT.601, in units of 2^-16.
uint8_t luma(const uint8_t* rgb) {
  return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16;
}

} // namespace

void checkImageSize(Size size) {
  if (size.width <= 0 || size.height <= 0)
    throw Error("an image of {}x{} has no pixels", size.width, size.height);
  if (size.width > kMaxPixels / size.height)
    throw Error("an image of {}x{} is over the limit of {} pixels", size.width, size.height,
                kMaxPixels);
}

Image::Image(Size size, int channels) : size_(size), channels_(channels) {
  checkImageSize(size);
  pixels_.resize(size.height * rowBytes());
}

void Image::paste(const Image& source, Rect region, int64_t x, int64_t y) {
  for (int64_t i = 0; i < region.height; ++i)
    std::copy_n(source.row(region.y + i) + region.x * channels_, region.width * channels_,
                row(y + i) + x * channels_);
}

Image withChannels(Image image, int channels) {
  if (image.channels() == channels)
    return image;
  Image result(image.size(), channels);
  const uint8_t* source = image.row(0);
  uint8_t* destination = result.row(0);
  const int64_t pixels = image.size().width * image.size().height;
  for (int64_t i = 0; i < pixels; ++i) {
    if (channels == 1)
      destination[i] = luma(source + 3 * i);
    else
      std::fill_n(destination + 3 * i, 3, source[i]);
  }
  return result;
}

} // namespace tb::runtime
