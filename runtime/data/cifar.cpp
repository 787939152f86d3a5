// Reads the binary version of CIFAR-10. A file is a run of records with no header. A record is a
// label byte, then the red, green and blue planes of a 32x32 image.

#include "runtime/data/image_dataset.h"
#include "runtime/data/text.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"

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

std::vector<std::string> namesOfSplit(bool isTraining) {
  if (!isTraining)
    return {"test_batch.bin"};
  std::vector<std::string> names;
  for (int i = 1; i <= kTrainingFiles; ++i)
    names.push_back(fmt::format("data_batch_{}.bin", i));
  return names;
}

/// The files of a split in the folder that the archive unpacks to, or in that folder's parent.
std::vector<fs::path> filesOfSplit(const fs::path& path, bool isTraining) {
  std::vector<fs::path> files;
  for (const fs::path& folder : {path, path / "cifar-10-batches-bin"}) {
    for (const std::string& name : namesOfSplit(isTraining))
      if (fs::exists(fs::symlink_status(folder / name)))
        files.push_back(folder / name);
    if (!files.empty())
      break;
  }
  return files;
}

bool isBatchFile(const fs::path& path) {
  const std::string name = path.filename();
  return fs::is_regular_file(path) &&
         (name == "test_batch.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")));
}

bool isBinaryVersion(const fs::path& path) {
  return isBatchFile(path) || !filesOfSplit(path, true).empty() ||
         !filesOfSplit(path, false).empty();
}

bool isPythonVersion(const fs::path& path) {
  return fs::exists(path / "batches.meta") || fs::exists(path / "cifar-10-batches-py");
}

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
  const MappedFile file(path);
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
    for (const MappedFile& file : files_)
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
  std::vector<MappedFile> files_;
};

bool recognisesCifar(const DataRequest& request) {
  return readsImages(request.spec) &&
         (isBinaryVersion(request.path) || isPythonVersion(request.path));
}

bool indexCifar(const DataRequest& request, IndexWriter& index) {
  if (!isBinaryVersion(request.path))
    throw Error("{} holds the Python version of CIFAR-10; unpack the binary version, "
                "cifar-10-binary.tar.gz",
                request.path.string());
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
