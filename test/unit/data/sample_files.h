// Small valid files, for tests and as the seeds of the fuzzer.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include <jpeglib.h>
#include <png.h>
#include <zlib.h>

namespace tb::runtime {

inline std::string idxFile(std::initializer_list<uint32_t> shape, const std::string& elements) {
  std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t size : shape)
    for (const int shift : {24, 16, 8, 0})
      bytes += static_cast<char>(size >> shift);
  return bytes + elements;
}

inline std::string gzipped(std::string contents) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY);
  std::string file(deflateBound(&stream, contents.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_in = contents.size();
  stream.next_out = reinterpret_cast<Bytef*>(file.data());
  stream.avail_out = file.size();
  deflate(&stream, Z_FINISH);
  file.resize(stream.total_out);
  deflateEnd(&stream);
  return file;
}

/// Grey pixels that count up from 51.
inline std::string pngFile(uint32_t width, uint32_t height) {
  png_image image{
      .version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_GRAY};
  std::vector<uint8_t> pixels(size_t{width} * height);
  std::iota(pixels.begin(), pixels.end(), 51);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr);
  return file.substr(0, size);
}

/// `colours` is grey, RGB or CMYK.
inline std::string jpegFile(uint32_t width, uint32_t height, J_COLOR_SPACE colours,
                            bool isProgressive = false) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = width;
  jpeg.image_height = height;
  jpeg.in_color_space = colours;
  jpeg.input_components = colours == JCS_CMYK ? 4 : 3;
  if (colours == JCS_GRAYSCALE)
    jpeg.input_components = 1;
  jpeg_set_defaults(&jpeg);
  jpeg.optimize_coding = TRUE;
  if (isProgressive)
    jpeg_simple_progression(&jpeg);

  jpeg_start_compress(&jpeg, TRUE);
  std::vector<uint8_t> pixels(size_t{width} * jpeg.input_components);
  std::iota(pixels.begin(), pixels.end(), 0);
  for (uint8_t* row = pixels.data(); jpeg.next_scanline < height;)
    jpeg_write_scanlines(&jpeg, &row, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  std::free(bytes);
  return file;
}

} // namespace tb::runtime
