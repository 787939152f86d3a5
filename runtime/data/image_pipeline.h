#pragma once

#include "runtime/data/image.h"
#include "runtime/data/spec.h"
#include "runtime/support/random.h"

#include <array>

namespace tb::runtime {

/// The transforms of a program whose source is `images`, checked and ready to run.
class ImagePipeline {
public:
  /// Throws if the stages are not valid, or if the inputs are not images and, optionally, labels.
  explicit ImagePipeline(const DataSpec& spec);

  int channels() const { return static_cast<int>(channels_.size()); }

  /// Transforms an image with `channels()` channels into one sample of the first input.
  void apply(LazyImage image, Random random, std::span<std::byte> destination) const;

  using Transform = std::function<LazyImage(LazyImage, Random&)>;

private:
  /// One channel of the result. The transforms of values all fold into its table.
  struct Channel {
    int source;
    std::array<float, 256> valueOfByte;
  };

  void addStage(const Stage& stage);
  void normalize(const Stage& stage);

  template <size_t kChannels>
  void writeValues(const Image& image, std::span<std::byte> destination) const;

  std::vector<Transform> transforms_;
  std::vector<Channel> channels_;
  Size size_{};
};

} // namespace tb::runtime
