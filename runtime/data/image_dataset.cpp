#include "runtime/data/image_dataset.h"

#include "runtime/data/batch.h"
#include "runtime/support/error.h"

#include <limits>

namespace tb::runtime {

bool readsImages(const DataSpec& spec) { return spec.stages.front().name == "images"; }

bool needsLabels(const DataSpec& spec) {
  return spec.purpose != Purpose::Predict && spec.inputs.size() > 1;
}

int64_t classLimit(const DataSpec& spec) {
  const int64_t limit = needsLabels(spec) ? spec.inputs[1].limit : 0;
  return limit > 0 ? limit : std::numeric_limits<int32_t>::max();
}

void checkClassCount(int64_t classes, const std::filesystem::path& path, const DataSpec& spec) {
  if (classes > classLimit(spec))
    throw Error("{} has {} classes, but the model has {}; compile it with `-D classes={}`",
                path.string(), classes, classLimit(spec), classes);
}

void writeImageIndex(const std::string& description, const std::vector<int32_t>& labels,
                     IndexWriter& index) {
  index.write(description);
  index.write(labels);
}

ImageDataset::ImageDataset(IndexReader& index, const DataSpec& spec)
    : description_(index.read()), labels_(index.read<std::vector<int32_t>>()), pipeline_(spec),
      labelType_(spec.inputs.back().type) {}

void ImageDataset::read(int64_t sample, Random random,
                        std::span<const std::span<std::byte>> inputs) const {
  try {
    pipeline_.apply(load(sample, pipeline_.channels()), random, inputs[0]);
  } catch (const Error& error) {
    const std::string name = sampleName(sample);
    if (std::string_view(error.what()).find(name) != std::string_view::npos)
      throw;
    throw Error("{}: {}", name, error.what());
  }
  if (inputs.size() > 1) {
    const auto label = std::as_bytes(std::span(&labels_[sample], 1));
    [[maybe_unused]] const bool fits =
        convertElements(ElementType::I32, label, labelType_, inputs[1]);
    assert(fits);
  }
}

void checkTransformsSuit(const Dataset& dataset, const DataSpec& spec) {
  DataSpec single = spec;
  single.batch = 1;
  dataset.read(0, {}, Batch(single).sampleAt(0));
}

} // namespace tb::runtime
