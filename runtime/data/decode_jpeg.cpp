#include "runtime/data/decode.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include <jpeglib.h>

#include <jerror.h>

namespace tb::runtime {
namespace {

/// Chroma is interpolated from its neighbours, so columns near the edge of a crop would differ
/// from those of the whole image. This covers two chroma samples at the coarsest sampling.
constexpr int64_t kCropMargin = 8;

/// Each scan of a progressive JPEG costs a pass over the image, and can take only a few bytes of
/// the file. Encoders write about ten.
constexpr int kMaxScans = 500;

/// Unwinds through libjpeg, which holds nothing that jpeg_destroy does not free.
[[noreturn]] void throwError(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  throw Error("cannot decode the JPEG: {}", message.data());
}

/// libjpeg only warns of a truncated file, and makes up the rest. Its other warnings are about
/// flaws that real data sets have and that other decoders accept.
void onWarning(j_common_ptr jpeg, int /*level*/) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF)
    throw Error("the JPEG is truncated");
}

void checkScans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
    throw Error("the JPEG is over the limit of {} scans", kMaxScans);
}

struct Decompressor : jpeg_decompress_struct {
  Decompressor() : jpeg_decompress_struct() {
    err = jpeg_std_error(&errors);
    errors.error_exit = throwError;
    errors.emit_message = onWarning;
    jpeg_create_decompress(this);
    progress = &monitor;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(this); }

  void readHeader(std::span<const std::byte> file) {
    jpeg_mem_src(this, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(this, TRUE);
  }

  void readRow(uint8_t* row) { jpeg_read_scanlines(this, &row, 1); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{.progress_monitor = checkScans};
};

bool endsWithEndMarker(std::span<const std::byte> file) {
  return std::ranges::equal(file.last(2), std::array{std::byte{0xFF}, std::byte{JPEG_EOI}});
}

/// The inks are stored inverted, as Adobe's programs write them.
void inksToRgb(const uint8_t* inks, int64_t pixels, uint8_t* rgb) {
  for (int64_t x = 0; x < pixels; ++x)
    for (int c = 0; c < 3; ++c)
      rgb[3 * x + c] = (inks[4 * x + c] * inks[4 * x + 3] + 127) / 255;
}

/// Limits decoding to about the columns of `region`, and returns the first that will be decoded.
int64_t cropColumns(Decompressor& jpeg, Rect region) {
  JDIMENSION first = std::max<int64_t>(region.x - kCropMargin, 0);
  JDIMENSION count =
      std::min<int64_t>(region.x + region.width + kCropMargin, jpeg.output_width) - first;
  jpeg_crop_scanline(&jpeg, &first, &count);
  return first;
}

} // namespace

Size jpegSize(std::span<const std::byte> file) {
  Decompressor jpeg;
  jpeg.readHeader(file);
  return {jpeg.image_width, jpeg.image_height};
}

Image decodeJpeg(std::span<const std::byte> file, Rect region) {
  Decompressor jpeg;
  jpeg.readHeader(file);
  const bool hasInks = jpeg.out_color_space == JCS_CMYK;
  if (jpeg.out_color_space == JCS_UNKNOWN)
    throw Error("the JPEG has {} channels, not 1, 3 or 4", jpeg.num_components);
  jpeg_start_decompress(&jpeg);
  const int64_t skippedColumns = region.x - cropColumns(jpeg, region);
  jpeg_skip_scanlines(&jpeg, region.y);

  Image image(region.size(), hasInks ? 3 : jpeg.output_components);
  std::vector<uint8_t> row(size_t{jpeg.output_width} * jpeg.output_components);
  const uint8_t* kept = row.data() + skippedColumns * jpeg.output_components;
  for (int64_t y = 0; y < region.height; ++y) {
    jpeg.readRow(row.data());
    if (hasInks)
      inksToRgb(kept, region.width, image.row(y));
    else
      std::copy_n(kept, image.rowBytes(), image.row(y));
  }

  // The rows below are decoded only to tell a truncated file from one with bytes after its end.
  if (!endsWithEndMarker(file))
    while (jpeg.output_scanline < jpeg.output_height)
      jpeg.readRow(row.data());
  return image;
}

} // namespace tb::runtime
