#include "runtime/data/image_pipeline.h"

#include "runtime/data/geometry.h"
#include "runtime/support/error.h"
#include "runtime/support/suggest.h"

#include <algorithm>
#include <cstring>

namespace tb::runtime {
namespace {

using Transform = ImagePipeline::Transform;

constexpr int64_t kMaxSide = 1 << 16;

Filter filterOf(const StageArguments& arguments) {
  return static_cast<Filter>(arguments.choice("filter", {"bilinear", "bicubic"}));
}

Range rangeOf(const StageArguments& arguments, const std::string& name, Range fallback) {
  const std::vector<double> ends = arguments.numbers(name, 2, {fallback.low, fallback.high});
  if (ends[0] <= 0 || ends[0] > ends[1])
    arguments.fail(name, "[low, high] with 0 < low <= high");
  return {ends[0], ends[1]};
}

Transform makeResize(const Stage& stage) {
  const StageArguments arguments(stage, {"size", "filter"});
  const int64_t side = arguments.integer("size", 1, kMaxSide);
  const Filter filter = filterOf(arguments);
  return [=](LazyImage image, Random&) {
    const Size size = withShorterSide(image.size, side);
    return resample(std::move(image), size, filter);
  };
}

Transform makeStretch(const Stage& stage) {
  const StageArguments arguments(stage, {"size", "filter"});
  const int64_t side = arguments.integer("size", 1, kMaxSide);
  const Filter filter = filterOf(arguments);
  return [=](LazyImage image, Random&) { return resample(std::move(image), {side, side}, filter); };
}

Transform makeCenterCrop(const Stage& stage) {
  const int64_t side = StageArguments(stage, {"size"}).integer("size", 1, kMaxSide);
  return [=](LazyImage image, Random&) {
    const Rect window = centreWindow(image.size, side);
    return crop(std::move(image), window);
  };
}

Transform makeRandomCrop(const Stage& stage) {
  const StageArguments arguments(stage, {"size", "padding"});
  const int64_t side = arguments.integer("size", 1, kMaxSide);
  const int64_t padding = arguments.integer("padding", 0, kMaxSide, 0);
  return [=](LazyImage image, Random& random) {
    const Rect window = randomWindow(image.size, side, padding, random);
    return crop(std::move(image), window);
  };
}

Transform makeRandomResizedCrop(const Stage& stage) {
  const StageArguments arguments(stage, {"size", "area", "aspect", "filter"});
  const int64_t side = arguments.integer("size", 1, kMaxSide);
  const Range area = rangeOf(arguments, "area", {0.08, 1});
  const Range aspect = rangeOf(arguments, "aspect", {3.0 / 4, 4.0 / 3});
  const Filter filter = filterOf(arguments);
  if (area.high > 1)
    arguments.fail("area", "fractions of the image, at most 1");
  return [=](LazyImage image, Random& random) {
    const Rect window = randomAreaWindow(image.size, area, aspect, random);
    return resample(crop(std::move(image), window), {side, side}, filter);
  };
}

Transform makeFlip(const Stage& stage) {
  const StageArguments none(stage, {});
  return [](LazyImage image, Random& random) {
    return random.below(2) == 0 ? std::move(image) : mirror(std::move(image));
  };
}

Transform makeRandomTurn(const Stage& stage) {
  const int64_t most = StageArguments(stage, {"most"}).integer("most", 1, 3, 3);
  return [=](LazyImage image, Random& random) {
    for (int64_t turns = random.below(most + 1); turns > 0; --turns)
      image = quarterTurn(std::move(image));
    return image;
  };
}

struct NamedTransform {
  std::string_view name;
  Transform (*make)(const Stage&);
};

constexpr auto kGeometricTransforms = std::to_array<NamedTransform>({
    {"resize", makeResize},
    {"stretch", makeStretch},
    {"center_crop", makeCenterCrop},
    {"random_crop", makeRandomCrop},
    {"random_resized_crop", makeRandomResizedCrop},
    {"flip", makeFlip},
    {"random_turn", makeRandomTurn},
});

int channelsOf(const StageArguments& source) {
  const double channels = source.numbers("channels", 1, {3}).front();
  if (channels != 1 && channels != 3)
    source.fail("channels", "1 or 3");
  return static_cast<int>(channels);
}

Size sizeOfImages(const DataSpec& spec, int channels) {
  const std::string& source = spec.stages.front().name;
  if (spec.inputs.empty())
    throw Error("`{}` yields images, but the model has 0 inputs", source);
  const InputSpec& images = spec.inputs.front();
  if (images.type != ElementType::F32 || images.shape.size() != 3 || images.shape[2] != channels)
    throw Error("`{}` yields samples of F32[height, width, {}], but `{}` takes {}{}", source,
                channels, images.name, elementName(images.type), formatShape(images.shape));
  return {images.shape[1], images.shape[0]};
}

float fractionOf(int byte) { return static_cast<float>(byte) / 255; }

} // namespace

ImagePipeline::ImagePipeline(const DataSpec& spec, const StageArguments& source)
    : channels_(channelsOf(source)), size_(sizeOfImages(spec, channels())) {
  for (int c = 0; c < channels(); ++c) {
    channels_[c].source = c;
    for (int byte = 0; byte < 256; ++byte)
      channels_[c].valueOfByte[byte] = fractionOf(byte);
  }
  for (const Stage& stage : std::span(spec.stages).subspan(1))
    addStage(stage);
}

void ImagePipeline::addStage(const Stage& stage) {
  if (stage.name == "normalize")
    return normalize(stage);
  if (stage.name == "bgr") {
    const StageArguments none(stage, {});
    std::ranges::reverse(channels_);
    return;
  }
  std::vector<std::string> names = {"normalize", "bgr"};
  for (const auto& [name, make] : kGeometricTransforms) {
    if (name == stage.name)
      return transforms_.push_back(make(stage));
    names.emplace_back(name);
  }
  throw Error("the model's data stage `{}` is not a transform of images{}", stage.name,
              didYouMean(stage.name, names));
}

void ImagePipeline::normalize(const Stage& stage) {
  const StageArguments arguments(stage, {"mean", "std"});
  const std::vector<double> mean = arguments.numbers("mean", channels_.size());
  const std::vector<double> deviation = arguments.numbers("std", channels_.size());
  for (size_t c = 0; c < channels_.size(); ++c) {
    if (deviation[c] <= 0)
      arguments.fail("std", "above 0");
    for (float& value : channels_[c].valueOfByte)
      value = (value - static_cast<float>(mean[c])) / static_cast<float>(deviation[c]);
  }
}

template <size_t kChannels>
void ImagePipeline::writeValues(const Image& image, std::span<std::byte> destination) const {
  // A local copy cannot alias the destination, so it is not read again after every store.
  std::array<Channel, kChannels> channels;
  std::copy_n(channels_.begin(), kChannels, channels.begin());
  const std::span<const uint8_t> bytes = image.pixels();
  for (size_t i = 0; i < bytes.size(); i += kChannels)
    for (size_t c = 0; c < kChannels; ++c)
      std::memcpy(&destination[(i + c) * sizeof(float)],
                  &channels[c].valueOfByte[bytes[i + channels[c].source]], sizeof(float));
}

Image ImagePipeline::movePixels(LazyImage image, Random random) const {
  for (const Transform& transform : transforms_)
    image = transform(std::move(image), random);
  if (image.size != size_)
    throw Error("the image is {}x{}{}, but the model takes {}x{}; its data needs a `resize` and a "
                "crop to that size",
                image.size.width, image.size.height,
                transforms_.empty() ? "" : " after its transforms", size_.width, size_.height);
  return image.render(Rect::of(size_));
}

void ImagePipeline::apply(LazyImage image, Random random, std::span<std::byte> destination) const {
  const Image pixels = movePixels(std::move(image), random);
  if (channels() == 1)
    writeValues<1>(pixels, destination);
  else
    writeValues<3>(pixels, destination);
}

void ImagePipeline::applyToMask(LazyImage mask, Random random,
                                std::span<std::byte> destination) const {
  const Image moved = movePixels(std::move(mask), random);
  const std::span<const uint8_t> bytes = moved.pixels();
  for (size_t i = 0; i < bytes.size(); ++i) {
    const float value = fractionOf(bytes[i]);
    std::memcpy(&destination[i * sizeof value], &value, sizeof value);
  }
}

} // namespace tb::runtime
