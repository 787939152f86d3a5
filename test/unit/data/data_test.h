#pragma once

#include "runtime/data/loader.h"
#include "test/unit/support/scratch.h"

#include <cmath>
#include <cstring>

namespace tb::runtime {

template <typename T>
std::vector<T> valuesOf(std::span<const std::byte> bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

/// All of a data set, in its own order.
struct Contents {
  std::string description;
  uint64_t fingerprint = 0;
  uint64_t spotCheck = 0;
  std::vector<std::string> names;
  std::vector<float> values;
  std::vector<int32_t> labels;

  /// The values as the bytes that they were in the file.
  std::vector<int> pixels() const {
    std::vector<int> result(values.size());
    std::ranges::transform(values, result.begin(), [](float x) { return std::lround(x * 255); });
    return result;
  }
};

/// Reads data for `spec`, which starts as a ten-class model of single grey pixels.
class DataTest : public ScratchTest {
protected:
  void setImageShape(int64_t height, int64_t width, int64_t channels) {
    spec.inputs[0].shape = {height, width, channels};
    spec.stages[0].numbers["channels"] = {static_cast<double>(channels)};
  }

  void setClasses(int64_t classes) { spec.inputs[1].limit = classes; }

  Contents load(const std::filesystem::path& path, Purpose purpose = Purpose::Train,
                const std::filesystem::path& trainingPath = {}) {
    spec.purpose = purpose;
    const std::vector<std::byte> index = indexDataset(root / path, spec, {trainingPath});
    if (index.empty())
      return {};
    const std::unique_ptr<Dataset> dataset = openDataset(root / path, index, spec);
    spec.batch = dataset->size();
    Batch batch(spec);
    Contents contents{dataset->description(), dataset->fingerprint(), dataset->spotCheck()};
    for (int64_t sample = 0; sample < dataset->size(); ++sample) {
      dataset->read(sample, {}, batch.sampleAt(sample));
      const std::filesystem::path name = dataset->sampleName(sample);
      contents.names.push_back(name.lexically_relative(root));
    }
    contents.values = valuesOf<float>(batch.inputs[0]);
    contents.labels = valuesOf<int32_t>(batch.inputs[1]);
    return contents;
  }

  /// What is wrong with each sample, where bad ones are allowed. For a good one that is nothing.
  std::vector<std::string> faultsOf(const std::filesystem::path& path) const {
    const std::unique_ptr<Dataset> dataset =
        openDataset(root / path, indexDataset(root / path, spec, {.allowsBadSamples = true}), spec);
    Batch batch(spec);
    std::vector<std::string> faults(dataset->size());
    for (int64_t sample = 0; sample < dataset->size(); ++sample) {
      try {
        dataset->read(sample, {}, batch.sampleAt(0));
      } catch (const Error& error) {
        faults[sample] = error.what();
      }
    }
    return faults;
  }

  DataSpec spec{Purpose::Train,
                1,
                {{"images", ElementType::F32, {1, 1, 1}}, {"labels", ElementType::I32, {}, 10}},
                {{"images", {{"channels", {1}}}}}};
};

} // namespace tb::runtime
