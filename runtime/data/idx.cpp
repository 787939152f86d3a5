// Reads the IDX files of MNIST and its relatives, gzipped or not. A file is the bytes 0, 0, 8 and
// its rank, then each size as a big-endian u32, then one byte for each element.

#include "runtime/data/image_dataset.h"
#include "runtime/data/text.h"
#include "runtime/support/error.h"

#include <map>
#include <optional>

#include <zlib.h>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kUnsignedBytes = 0x0800;
/// A small gzipped file can hold a thousand times its size, and all of it is kept in memory.
constexpr size_t kMaxGibibytes = 16;
constexpr int64_t kMaxSamples = 100'000'000;
/// Memory is taken a piece at a time, so that a false header cannot claim all of it.
constexpr size_t kPieceBytes = size_t{1} << 20;

class IdxFile {
public:
  IdxFile(const fs::path& path, uint32_t rank) : path_(path) {
    // Opening a named pipe would wait for ever.
    if (fs::is_other(path))
      throw Error("cannot read {}: it is not a regular file", path_);
    file_.reset(gzopen(path.c_str(), "rbe"));
    if (!file_)
      throw Error("cannot read {}: {}", path_, std::generic_category().message(errno));
    if (readWord() != (kUnsignedBytes | rank))
      throw Error("{} is not an IDX file of {}", path_, rank == 1 ? "labels" : "images");
    for (uint32_t axis = 0; axis < rank; ++axis)
      shape_.push_back(readWord());
    for (const int64_t size : shape_)
      if (size == 0 || __builtin_mul_overflow(elements_, size, &elements_))
        throw Error("{} has the impossible shape {}", path_, formatShape(shape_));
    if (shape_[0] > kMaxSamples || elements_ > kMaxGibibytes << 30)
      throw Error("{} has the shape {}, over the limit of {} samples and {} GiB", path_,
                  formatShape(shape_), kMaxSamples, kMaxGibibytes);
  }

  const std::vector<int64_t>& shape() const { return shape_; }

  std::vector<uint8_t> readElements() {
    std::vector<uint8_t> elements;
    while (elements.size() < elements_) {
      const size_t done = elements.size();
      elements.resize(std::min(done + kPieceBytes, elements_));
      readExactly(std::span(elements).subspan(done));
    }
    // Reading past the end is also what makes zlib compare its checksum.
    if (uint8_t extra = 0; read({&extra, 1}) != 0)
      throw Error("{} has more bytes than its shape {} needs", path_, formatShape(shape_));
    elements.shrink_to_fit();
    return elements;
  }

private:
  struct Closer {
    void operator()(gzFile file) const { gzclose(file); }
  };

  size_t read(std::span<uint8_t> bytes) {
    const int count = gzread(file_.get(), bytes.data(), bytes.size());
    int status = Z_OK;
    // The message starts with the path.
    const char* message = gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR)
      throw Error("{} is truncated", path_);
    if (status != Z_OK)
      throw Error("cannot read {}", message);
    return count;
  }

  void readExactly(std::span<uint8_t> bytes) {
    if (read(bytes) != bytes.size())
      throw Error("{} is truncated", path_);
  }

  uint32_t readWord() {
    std::array<uint8_t, 4> bytes{};
    readExactly(bytes);
    return uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  }

  std::string path_;
  std::unique_ptr<gzFile_s, Closer> file_;
  std::vector<int64_t> shape_;
  size_t elements_ = 1;
};

/// The ways in which a file's name may end.
std::vector<std::string> endings(std::string_view kind, int rank) {
  std::vector<std::string> result;
  for (const char* compression : {"", ".gz"})
    for (const char separator : {'-', '.'})
      result.push_back(fmt::format("{}{}idx{}-ubyte{}", kind, separator, rank, compression));
  return result;
}

/// For a file of images, the part of its name that says which split it is, such as "train-".
std::optional<std::string> splitPrefix(const fs::path& file) {
  const std::string name = file.filename();
  for (const std::string& ending : endings("images", 3))
    if (name.ends_with(ending) && !name.starts_with('.') && !fs::is_directory(file))
      return name.substr(0, name.size() - ending.size());
  return std::nullopt;
}

/// The files of images in a folder, or in the `raw` folder where torchvision keeps them.
std::map<std::string, fs::path> imagesByPrefix(const fs::path& path) {
  std::map<std::string, fs::path> files;
  for (const fs::path& folder : {path, path / "raw"}) {
    if (!files.empty() || !fs::is_directory(folder))
      continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (const std::optional<std::string> prefix = splitPrefix(entry.path())) {
        // Of a file and its gzipped twin, the plain one sorts first.
        fs::path& chosen = files.try_emplace(*prefix, entry.path()).first->second;
        chosen = std::min(chosen, entry.path());
      }
    }
  }
  return files;
}

std::optional<fs::path> findImages(const fs::path& path, Purpose purpose) {
  if (splitPrefix(path))
    return purpose == Purpose::Validate ? std::nullopt : std::optional(path);
  std::optional<fs::path> found;
  for (const auto& [prefix, file] : imagesByPrefix(path)) {
    const bool isHeldOut = prefix.ends_with("t10k-") || prefix.ends_with("test-");
    if (purpose == Purpose::Train ? !prefix.ends_with("train-") : !isHeldOut)
      continue;
    if (found)
      throw Error("{} holds several data sets, such as {} and {}; give the path of one such file",
                  path.string(), found->filename().string(), file.filename().string());
    found = file;
  }
  return found;
}

fs::path findLabels(const fs::path& images) {
  const std::string prefix = splitPrefix(images).value_or("");
  const std::vector<std::string> candidates = endings("labels", 1);
  for (const std::string& ending : candidates)
    if (fs::path file = images.parent_path() / (prefix + ending); fs::is_regular_file(file))
      return file;
  throw Error("{} has no labels: there is no {}{} beside it, gzipped or not", images.string(),
              prefix, candidates.front());
}

std::vector<int32_t> readLabels(const fs::path& images, int64_t count, const DataRequest& request) {
  const fs::path path = findLabels(images);
  const std::vector<uint8_t> labels = IdxFile(path, 1).readElements();
  if (std::ssize(labels) != count)
    throw Error("{} has {} labels, but {} has {} images", path.string(), labels.size(),
                images.string(), count);
  if (!request.options.allowsBadSamples)
    checkClassCount(std::ranges::max(labels) + 1, path, request.spec);
  return {labels.begin(), labels.end()};
}

class IdxDataset : public ImageDataset {
public:
  IdxDataset(IndexReader& index, const DataSpec& spec)
      : ImageDataset(index, spec), path_(index.readPath()) {
    IdxFile file(path_, 3);
    if (file.shape()[0] != size())
      throw Error("{} is not the file that was indexed: its size differs", path_);
    imageSize_ = {file.shape()[2], file.shape()[1]};
    pixels_ = file.readElements();
  }

  std::string sampleName(int64_t sample) const override {
    return fmt::format("{}[{}]", path_, sample);
  }

private:
  LazyImage load(int64_t sample, int channels) const override {
    return {imageSize_, [this, sample, channels](Rect region) {
              Image image(region.size(), 1);
              const int64_t top = sample * imageSize_.height + region.y;
              for (int64_t y = 0; y < region.height; ++y)
                std::copy_n(&pixels_[(top + y) * imageSize_.width + region.x], region.width,
                            image.row(y));
              return withChannels(std::move(image), channels);
            }};
  }

  void identify(Digest& digest) const override {
    digest.addExcerpts(std::as_bytes(std::span(pixels_)));
  }

  std::string path_;
  Size imageSize_{};
  std::vector<uint8_t> pixels_;
};

bool recognisesIdx(const DataRequest& request) {
  return readsImages(request.spec) &&
         (splitPrefix(request.path) || !imagesByPrefix(request.path).empty());
}

bool indexIdx(const DataRequest& request, IndexWriter& index) {
  const std::optional<fs::path> images = findImages(request.path, request.spec.purpose);
  if (!images)
    return false;
  IdxFile file(*images, 3);
  const int64_t count = file.shape()[0];
  std::vector<int32_t> labels;
  if (needsLabels(request.spec)) {
    labels = readLabels(*images, count, request);
  } else {
    // With no labels to vouch for the count, the images must.
    file.readElements();
    labels.resize(count);
  }
  writeImageIndex(fmt::format("{} of {}x{} from {}", counted(count, "image", "images"),
                              file.shape()[2], file.shape()[1], images->string()),
                  labels, index);
  index.writePath(*images);
  return true;
}

std::unique_ptr<Dataset> openIdx(IndexReader& index, const DataSpec& spec) {
  auto dataset = std::make_unique<IdxDataset>(index, spec);
  dataset->checkTransformsSuit(spec);
  return dataset;
}

} // namespace

const Reader kIdxReader = {"idx", recognisesIdx, indexIdx, openIdx};

} // namespace tb::runtime
