// Decoders follow Pillow's `Image.open(file).convert("RGB")`, with which published weights were
// trained: transparency is dropped, and colour profiles, gamma and EXIF orientation are ignored.

#pragma once

#include "runtime/data/image.h"

#include <cstddef>

namespace tb::runtime {

inline constexpr size_t kMaxImageFileBytes = size_t{1} << 30;

/// What shows where a pixel is transparent: its own colour, or black.
enum class Transparency : uint8_t { Ignored, Black };

/// Whether a file that starts with `bytes` is a JPEG or a PNG. Eight bytes are enough.
bool looksLikeImage(std::span<const std::byte> bytes);

/// Reads the header of a JPEG or a PNG, whichever the bytes are. Rendering decodes the rest.
/// Errors give the cause and leave naming the file to the caller.
LazyImage decodeImage(std::vector<std::byte> file, int channels,
                      Transparency transparency = Transparency::Ignored);

Size jpegSize(std::span<const std::byte> file);
Image decodeJpeg(std::span<const std::byte> file, Rect region);

Size pngSize(std::span<const std::byte> file);
Image decodePng(std::span<const std::byte> file, Rect region, Transparency transparency);

} // namespace tb::runtime
