// Reads CIFAR-10. A file of the binary version is a run of records with no header. A record is a
// label byte, then the red, green and blue planes of a 32x32 image. A file of the Python version is
// a pickle with the labels and the planes apart, which is turned into such records in memory.

#include "runtime/data/image_dataset.h"
#include "runtime/data/pickled_arrays.h"
#include "runtime/data/text.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <array>
#include <utility>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSide = 32;
constexpr int64_t kPlaneBytes = kSide * kSide;
constexpr int64_t kRecordBytes = 1 + 3 * kPlaneBytes;
constexpr int kClasses = 10;
constexpr int kTrainingFiles = 5;
/// A real file has 10,000.
constexpr size_t kMaxRecords = 1'000'000;

struct Version {
  /// What its archive unpacks to.
  std::string_view folder;
  std::string_view extension;
};

/// The most preferred first.
constexpr std::array<Version, 2> kVersions = {
    {{"cifar-10-batches-bin", ".bin"}, {"cifar-10-batches-py", ""}}};

std::vector<std::string> namesOfSplit(bool isTraining, const Version& version) {
  if (!isTraining)
    return {fmt::format("test_batch{}", version.extension)};
  std::vector<std::string> names;
  for (int i = 1; i <= kTrainingFiles; ++i)
    names.push_back(fmt::format("data_batch_{}{}", i, version.extension));
  return names;
}

/// The files of a split in the folder that an archive unpacks to, or in that folder's parent.
std::vector<fs::path> filesOfSplit(const fs::path& path, bool isTraining) {
  std::vector<fs::path> files;
  for (const Version& version : kVersions) {
    for (const fs::path& folder : {path, path / version.folder}) {
      for (const std::string& name : namesOfSplit(isTraining, version))
        if (fs::exists(fs::symlink_status(folder / name)))
          files.push_back(folder / name);
      if (!files.empty())
        return files;
    }
  }
  return files;
}

bool isBatchFile(const fs::path& path) {
  const std::string stem = path.stem();
  return fs::is_regular_file(path) && (stem == "test_batch" || stem.starts_with("data_batch_")) &&
         std::ranges::count(kVersions, path.extension().native(), &Version::extension) > 0;
}

std::vector<std::byte> recordsFromPickle(std::span<const std::byte> pickle) {
  PickledArrays arrays(pickle);
  const TensorView images = arrays.at("data");
  const TensorView labels = arrays.at("labels");
  const int64_t count = images.shape.empty() ? 0 : images.shape.front();
  if (images.type != ElementType::U8 || count == 0 ||
      (images.shape != std::vector{count, 3 * kPlaneBytes} &&
       images.shape != std::vector<int64_t>{count, 3, kSide, kSide}))
    throw Error("`data` is {}{}, and must be U8[images, {}]", elementName(images.type),
                formatShape(images.shape), 3 * kPlaneBytes);
  if (labels.shape != std::vector{count})
    throw Error("`labels` has the shape {}, but there are {} images", formatShape(labels.shape),
                count);
  std::vector<int64_t> numbers(count);
  if (!convertElements(labels.type, labels.bytes, ElementType::I64,
                       std::as_writable_bytes(std::span(numbers))))
    throw Error("`labels` holds a number of more than 63 bits");

  std::vector<std::byte> records;
  records.reserve(count * kRecordBytes);
  for (int64_t record = 0; record < count; ++record) {
    if (!std::in_range<uint8_t>(numbers[record]))
      throw Error("image {} has the label {}", record, numbers[record]);
    records.push_back(static_cast<std::byte>(numbers[record]));
    const auto planes = images.bytes.subspan(record * 3 * kPlaneBytes, 3 * kPlaneBytes);
    records.insert(records.end(), planes.begin(), planes.end());
  }
  return records;
}

/// The records of a file of either version.
class BatchFile {
public:
  explicit BatchFile(const fs::path& path) : file_(path) {
    if (path.has_extension())
      return;
    try {
      unpickled_ = recordsFromPickle(file_.bytes());
    } catch (const Error& error) {
      throw Error("cannot read {} as CIFAR-10's Python version: {}", path.string(), error.what());
    }
  }

  std::span<const std::byte> bytes() const {
    return unpickled_.empty() ? file_.bytes() : std::span(unpickled_);
  }

private:
  MappedFile file_;
  std::vector<std::byte> unpickled_;
};

std::vector<fs::path> filesFor(const fs::path& path, Purpose purpose) {
  if (!isBatchFile(path))
    return filesOfSplit(path, purpose == Purpose::Train);
  return purpose == Purpose::Validate ? std::vector<fs::path>() : std::vector{path};
}

void checkLabel(const std::string& path, size_t record, std::byte label) {
  if (std::to_integer<int>(label) >= kClasses)
    throw Error("{}[{}] has the label {}, but CIFAR-10's are 0 to {}", path, record,
                std::to_integer<int>(label), kClasses - 1);
}

void appendLabels(const fs::path& path, bool allowsBadSamples, std::vector<int32_t>& labels) {
  const BatchFile file(path);
  const std::span<const std::byte> bytes = file.bytes();
  if (bytes.empty() || bytes.size() % kRecordBytes != 0)
    throw Error("{} is truncated or not CIFAR-10: it has {} bytes, and a record has {}",
                path.string(), bytes.size(), kRecordBytes);
  if (bytes.size() / kRecordBytes > kMaxRecords)
    throw Error("{} is over the limit of {} records", path.string(), kMaxRecords);
  for (size_t record = 0; record < bytes.size() / kRecordBytes; ++record) {
    const std::byte label = bytes[record * kRecordBytes];
    if (!allowsBadSamples)
      checkLabel(path.native(), record, label);
    // A bad record's label says nothing about the number of classes.
    labels.push_back(label < std::byte{kClasses} ? std::to_integer<int32_t>(label) : 0);
  }
}

class CifarDataset : public ImageDataset {
public:
  CifarDataset(IndexReader& index, const DataSpec& spec)
      : ImageDataset(index, spec), ends_(index.read<std::vector<int64_t>>()) {
    int64_t begin = 0;
    for (const int64_t end : ends_) {
      paths_.push_back(index.readPath());
      if (std::ssize(files_.emplace_back(paths_.back()).bytes()) != (end - begin) * kRecordBytes)
        throw Error("{} is not the file that was indexed: its size differs", paths_.back());
      begin = end;
    }
  }

  std::string sampleName(int64_t sample) const override {
    const auto [file, record] = locate(sample);
    return fmt::format("{}[{}]", paths_[file], record);
  }

private:
  /// The file that holds a sample, and its record there.
  std::pair<size_t, int64_t> locate(int64_t sample) const {
    const size_t file = std::ranges::upper_bound(ends_, sample) - ends_.begin();
    return {file, sample - (file == 0 ? 0 : ends_[file - 1])};
  }

  LazyImage load(int64_t sample, int channels) const override {
    const auto [file, record] = locate(sample);
    const std::byte* planes = &files_[file].bytes()[record * kRecordBytes + 1];
    return {{kSide, kSide}, [planes, channels](Rect region) {
              return withChannels(interleave(planes, region), channels);
            }};
  }

  void identify(Digest& digest) const override {
    for (const BatchFile& file : files_)
      digest.addExcerpts(file.bytes());
  }

  void checkRecord(int64_t sample) const override {
    const auto [file, record] = locate(sample);
    checkLabel(paths_[file], record, files_[file].bytes()[record * kRecordBytes]);
  }

  static Image interleave(const std::byte* planes, Rect region) {
    Image image(region.size(), 3);
    for (int64_t y = 0; y < region.height; ++y) {
      const std::byte* red = planes + (region.y + y) * kSide + region.x;
      uint8_t* row = image.row(y);
      for (int64_t x = 0; x < region.width; ++x)
        for (int64_t c = 0; c < 3; ++c)
          row[3 * x + c] = std::to_integer<uint8_t>(red[c * kPlaneBytes + x]);
    }
    return image;
  }

  /// For each file, the number of samples up to its end.
  std::vector<int64_t> ends_;
  std::vector<std::string> paths_;
  std::vector<BatchFile> files_;
};

bool recognisesCifar(const DataRequest& request) {
  return readsImages(request.spec) &&
         (isBatchFile(request.path) || !filesOfSplit(request.path, true).empty() ||
          !filesOfSplit(request.path, false).empty());
}

bool indexCifar(const DataRequest& request, IndexWriter& index) {
  const std::vector<fs::path> files = filesFor(request.path, request.spec.purpose);
  if (files.empty())
    return false;

  std::vector<int32_t> labels;
  std::vector<int64_t> ends;
  for (const fs::path& file : files) {
    appendLabels(file, request.options.allowsBadSamples, labels);
    ends.push_back(std::ssize(labels));
  }
  checkClassCount(std::ranges::max(labels) + 1, request.path, request.spec);
  if (!needsLabels(request.spec))
    std::ranges::fill(labels, 0);

  const std::string where = files.size() == 1 ? files.front().string()
                                              : fmt::format("{} files in {}", files.size(),
                                                            files.front().parent_path().string());
  writeImageIndex(
      fmt::format("{} from {}", counted(labels.size(), "CIFAR-10 image", "CIFAR-10 images"), where),
      labels, index);
  index.write(ends);
  for (const fs::path& file : files)
    index.writePath(file);
  return true;
}

std::unique_ptr<Dataset> openCifar(IndexReader& index, const DataSpec& spec) {
  auto dataset = std::make_unique<CifarDataset>(index, spec);
  dataset->checkTransformsSuit(spec);
  return dataset;
}

} // namespace

const Reader kCifarReader = {"cifar", recognisesCifar, indexCifar, openCifar};

} // namespace tb::runtime
