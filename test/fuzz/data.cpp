// Fuzzes the files of image data sets. An input's first byte says which kind of file the rest is.
//
// libjpeg, libpng and zlib are not instrumented, so what is tested is our use of them.

#include "runtime/data/decode.h"
#include "runtime/data/folder_cache.h"
#include "test/fuzz/datasets.h"
#include "test/fuzz/target.h"
#include "test/unit/data/sample_files.h"

#include <cstdlib>

namespace tb::fuzz {
namespace {

using namespace runtime;

enum Kind : uint8_t { IdxImages, IdxLabels, Cifar, ImageFile, ClassList, Cache, KindCount };

/// Larger images are within the limits, and only slow.
constexpr int64_t kMaxPixels = 1 << 16;

DataSpec imageSpec(Purpose purpose, int64_t classes = 10) {
  DataSpec spec{
      purpose,
      1,
      {{"images", ElementType::F32, {4, 4, 3}}, {"labels", ElementType::I32, {}, classes}},
      {{"images"}}};
  if (purpose == Purpose::Train)
    spec.stages.insert(spec.stages.end(), {{"random_resized_crop", {{"size", {4}}}}, {"flip"}});
  else
    spec.stages.insert(spec.stages.end(),
                       {{"resize", {{"size", {5}}}}, {"center_crop", {{"size", {4}}}}});
  return spec;
}

std::string idxImages() { return idxFile({2, 3, 2}, "abcdefghijkl"); }
std::string idxLabels() { return idxFile({2}, {4, 9}); }

void parseIdx(std::string_view images, std::string_view labels) {
  writeScratch("idx/train-labels-idx1-ubyte", labels);
  const std::filesystem::path path = writeScratch("idx/train-images-idx3-ubyte", images);
  readAll(path, imageSpec(Purpose::Predict));
  readAll(path, imageSpec(Purpose::Train));
}

void parseImage(std::string_view file) {
  const auto bytes = std::as_bytes(std::span(file));
  const LazyImage image = decodeImage({bytes.begin(), bytes.end()}, 1);
  if (image.size.width * image.size.height > kMaxPixels)
    return;
  image.render(Rect::of(image.size));
  writeScratch("images/cat/1.png", file);
  for (const Purpose purpose : {Purpose::Train, Purpose::Predict})
    readAll(scratch() / "images", imageSpec(purpose));
}

void parseClassList(std::string_view list) {
  if (!std::filesystem::exists(scratch() / "classes"))
    for (const char* name : {"classes/cat/1.png", "classes/n01440764/2.png"})
      writeScratch(name, pngFile(1, 1));
  writeScratch("classes/synsets.txt", list);
  for (const int64_t classes : {10, 2})
    indexDataset(scratch() / "classes", imageSpec(Purpose::Train, classes));
}

void parseCache(std::string_view file) {
  const std::vector<std::byte> again =
      encodeFolderLists(decodeFolderLists(std::as_bytes(std::span(file))));
  if (encodeFolderLists(decodeFolderLists(again)) != again)
    std::abort();
}

std::string utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), text.size() * sizeof(char16_t)};
}

std::string cacheFile() {
  using enum FolderEntry::Kind;
  const std::vector<std::byte> bytes = encodeFolderLists(
      {{"/data", {{1, 2}, {{"cat", Folder}, {"dog", Link}}}}, {"/data/cat", {{}, {{"1", File}}}}});
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

} // namespace

std::vector<std::string> seeds() {
  const std::vector<std::pair<Kind, std::string>> files = {
      {IdxImages, idxImages()},
      {IdxImages, gzipped(idxImages())},
      {IdxLabels, idxLabels()},
      {IdxLabels, gzipped(idxLabels())},
      {Cifar, '\3' + std::string(3072, 'x')},
      {ImageFile, pngFile(9, 7)},
      {ImageFile, jpegFile(9, 7, JCS_GRAYSCALE)},
      {ImageFile, jpegFile(40, 20, JCS_RGB)},
      {ImageFile, jpegFile(20, 40, JCS_RGB, /*isProgressive=*/true)},
      {ImageFile, jpegFile(9, 7, JCS_CMYK)},
      {ClassList, "\xEF\xBB\xBF# list\r\n\"cat\",a\xC2\xA0pet\r\n\r\nn01440764 tench\r\ndog"},
      {ClassList, utf16(u"\uFEFFcat\nn01440764")},
      {Cache, cacheFile()}};
  std::vector<std::string> result;
  result.reserve(files.size());
  for (const auto& [kind, file] : files)
    result.push_back(static_cast<char>(kind) + file);
  return result;
}

void parse(std::string_view input) {
  if (input.empty())
    return;
  const std::string_view file = input.substr(1);
  switch (static_cast<uint8_t>(input[0]) % KindCount) {
  case IdxImages:
    return parseIdx(file, idxLabels());
  case IdxLabels:
    return parseIdx(idxImages(), file);
  case Cifar:
    return readAll(writeScratch("cifar/data_batch_1.bin", file), imageSpec(Purpose::Train));
  case ImageFile:
    return parseImage(file);
  case ClassList:
    return parseClassList(file);
  default:
    return parseCache(file);
  }
}

} // namespace tb::fuzz
