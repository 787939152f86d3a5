#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace tb::runtime {

struct Size {
  int64_t width;
  int64_t height;

  bool operator==(const Size&) const = default;
};

struct Rect {
  int64_t x;
  int64_t y;
  int64_t width;
  int64_t height;

  static Rect of(Size size) { return {0, 0, size.width, size.height}; }
  Size size() const { return {width, height}; }
  bool operator==(const Rect&) const = default;
};

/// Throws unless an image of this size has pixels and is small enough to hold in memory.
void checkImageSize(Size size);

/// Rows of 8-bit pixels, grey or RGB.
class Image {
public:
  /// A black image.
  Image(Size size, int channels);

  Size size() const { return size_; }
  int channels() const { return channels_; }
  int64_t rowBytes() const { return size_.width * channels_; }

  uint8_t* row(int64_t y) { return pixels_.data() + y * rowBytes(); }
  const uint8_t* row(int64_t y) const { return pixels_.data() + y * rowBytes(); }
  std::span<const uint8_t> pixels() const { return pixels_; }

  /// Copies `region` of `source`, which has the same channels, to (x, y).
  void paste(const Image& source, Rect region, int64_t x, int64_t y);

private:
  Size size_;
  int channels_;
  std::vector<uint8_t> pixels_;
};

/// Turns grey into RGB or RGB into grey, as Pillow does.
Image withChannels(Image image, int channels);

/// An image whose pixels are made on demand. A transform wraps one in another and asks it only for
/// what it needs, so whatever a later crop drops is neither resampled nor, in a JPEG, decoded.
struct LazyImage {
  Size size;
  /// Makes a region that is not empty and lies within `size`.
  std::function<Image(Rect)> render;
};

} // namespace tb::runtime
