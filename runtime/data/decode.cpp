#include "runtime/data/decode.h"

#include "runtime/support/error.h"

#include <string_view>

namespace tb::runtime {
namespace {

bool startsWith(std::span<const std::byte> bytes, std::string_view signature) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(signature);
}

bool isJpeg(std::span<const std::byte> bytes) { return startsWith(bytes, "\xFF\xD8\xFF"); }
bool isPng(std::span<const std::byte> bytes) { return startsWith(bytes, "\x89PNG\r\n\x1A\n"); }

} // namespace

bool looksLikeImage(std::span<const std::byte> bytes) { return isJpeg(bytes) || isPng(bytes); }

LazyImage decodeImage(std::vector<std::byte> file, int channels, Transparency transparency) {
  if (file.empty())
    throw Error("the file is empty");
  if (!looksLikeImage(file))
    throw Error("the file is neither a JPEG nor a PNG");
  const Size size = isJpeg(file) ? jpegSize(file) : pngSize(file);
  checkImageSize(size);
  return {size, [file = std::move(file), channels, transparency](Rect region) {
            return withChannels(isJpeg(file) ? decodeJpeg(file, region)
                                             : decodePng(file, region, transparency),
                                channels);
          }};
}

} // namespace tb::runtime
