#include "runtime/data/decode.h"
#include "runtime/support/error.h"

#include <cstring>
#include <new>

#include <png.h>

namespace tb::runtime {
namespace {

/// Unwinds through libpng, which holds nothing that png_destroy_read_struct does not free.
[[noreturn]] void throwError(png_structp /*png*/, png_const_charp message) {
  throw Error("cannot decode the PNG: {}", message);
}

/// Warnings are about chunks that do not affect the pixels, such as a faulty colour profile.
void ignoreWarning(png_structp /*png*/, png_const_charp /*message*/) {}

class PngDecoder {
public:
  explicit PngDecoder(std::span<const std::byte> file)
      : unread_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throwError, ignoreWarning)),
        info_(png_create_info_struct(png_)) {
    if (!info_) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, supplyBytes);
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Size readHeader() {
    png_read_info(png_, info_);
    return {png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
  }

  Image readImage(Transparency transparency) {
    const Size size = readHeader();
    png_set_expand(png_);
    png_set_strip_16(png_);
    if (const png_color_16 black{}; transparency == Transparency::Black)
      png_set_background(png_, &black, PNG_BACKGROUND_GAMMA_SCREEN, 0, 1);
    else
      png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    Image image(size, png_get_channels(png_, info_));
    for (int pass = 0; pass < passes; ++pass)
      for (int64_t y = 0; y < size.height; ++y)
        png_read_row(png_, image.row(y), nullptr);
    return image;
  }

private:
  static void supplyBytes(png_structp png, png_bytep destination, size_t count) {
    std::span<const std::byte>& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size())
      throw Error("the PNG is truncated");
    std::memcpy(destination, unread.data(), count);
    unread = unread.subspan(count);
  }

  std::span<const std::byte> unread_;
  png_structp png_;
  png_infop info_;
};

} // namespace

Size pngSize(std::span<const std::byte> file) { return PngDecoder(file).readHeader(); }

Image decodePng(std::span<const std::byte> file, Rect region, Transparency transparency) {
  Image whole = PngDecoder(file).readImage(transparency);
  if (region.size() == whole.size())
    return whole;
  Image part(region.size(), whole.channels());
  part.paste(whole, region, 0, 0);
  return part;
}

} // namespace tb::runtime
