// Resampling is two one-dimensional convolutions, across and then down. When shrinking, the filter
// is widened by the scale, which is what removes aliasing. The weights have 22 fractional bits and
// each pass rounds to bytes, because that arithmetic reproduces Pillow's results exactly.

#include "runtime/data/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace tb::runtime {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kOne = 1 << kFractionBits;

double filterRadius(Filter filter) { return filter == Filter::Bilinear ? 1 : 2; }

double filterWeight(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= filterRadius(filter))
    return 0;
  if (filter == Filter::Bilinear)
    return 1 - x;
  // Keys' cubic with a = -1/2.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

/// How a run of output pixels along one axis is made from the source. Every output has the same
/// number of taps, some perhaps zero, so that the inner loops have one length.
struct Convolution {
  /// The source pixels that are read.
  int64_t sourceBegin;
  int64_t sourceCount;
  int64_t taps = 0;
  /// For each output, its first source pixel, counted from `sourceBegin`.
  std::vector<int64_t> starts;
  std::vector<int32_t> weights;
};

/// Plans outputs [begin, begin + count) of an axis that is stretched from `from` to `to` pixels.
Convolution planConvolution(int64_t from, int64_t to, int64_t begin, int64_t count, Filter filter) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(scale, 1.0);
  const double radius = filterRadius(filter) * widening;
  const auto centre = [&](int64_t i) { return (static_cast<double>(begin + i) + 0.5) * scale; };
  const auto edge = [&](double x) { return std::clamp<int64_t>(std::llround(x), 0, from); };
  const auto low = [&](int64_t i) { return edge(centre(i) - radius); };
  const auto high = [&](int64_t i) { return edge(centre(i) + radius); };

  Convolution plan{low(0), high(count - 1) - low(0)};
  for (int64_t i = 0; i < count; ++i)
    plan.taps = std::max(plan.taps, high(i) - low(i));

  std::vector<double> exact(plan.taps);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = std::min(low(i), plan.sourceBegin + plan.sourceCount - plan.taps);
    for (int64_t tap = 0; tap < plan.taps; ++tap)
      exact[tap] =
          filterWeight(filter, (static_cast<double>(start + tap) - centre(i) + 0.5) / widening);
    const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
    plan.starts.push_back(start - plan.sourceBegin);
    for (const double weight : exact)
      plan.weights.push_back(static_cast<int32_t>(std::lround(weight / total * kOne)));
  }
  return plan;
}

uint8_t toByte(int32_t sum) { return std::clamp((sum + kOne / 2) >> kFractionBits, 0, 255); }

/// One pixel's channels, and lanes to spare.
using Lanes = int32_t __attribute__((vector_size(16)));
constexpr int64_t kLanes = 4;
/// Rows that share each load of a weight, and whose sums hide each other's latency.
constexpr int64_t kRowsAtOnce = 4;

[[gnu::always_inline]] inline void convolveAcross(const Image& source, const Convolution& plan,
                                                  Image& result) {
  const int64_t channels = source.channels();
  const auto [width, height] = result.size();
  const int64_t sourceBytes = source.rowBytes();
  const int64_t resultBytes = result.rowBytes();
  const int64_t taps = plan.taps;
  const int64_t wideStride = sourceBytes + kLanes;
  const int64_t sumStride = resultBytes + kLanes;
  std::vector<int32_t> wide(kRowsAtOnce * wideStride);
  std::vector<int32_t> sums(kRowsAtOnce * sumStride);

  for (int64_t y = 0; y < height; y += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, height - y);
    for (int64_t r = 0; r < rows; ++r)
      std::copy_n(source.row(y + r), sourceBytes, &wide[r * wideStride]);

    for (int64_t x = 0; x < width; ++x) {
      const int32_t* pixels = &wide[plan.starts[x] * channels];
      const int32_t* weights = &plan.weights[x * taps];
      std::array<Lanes, kRowsAtOnce> sum{};
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t r = 0; r < kRowsAtOnce; ++r) {
          Lanes pixel;
          std::memcpy(&pixel, pixels + r * wideStride + tap * channels, sizeof pixel);
          sum[r] += pixel * weights[tap];
        }
      }
      // The next pixel overwrites the spare lanes.
      for (int64_t r = 0; r < kRowsAtOnce; ++r)
        std::memcpy(&sums[r * sumStride + x * channels], &sum[r], sizeof(Lanes));
    }

    for (int64_t r = 0; r < rows; ++r)
      std::transform(&sums[r * sumStride], &sums[r * sumStride + resultBytes], result.row(y + r),
                     toByte);
  }
}

[[gnu::always_inline]] inline void convolveDown(const Image& source, const Convolution& plan,
                                                Image& result) {
  const int64_t rowBytes = result.rowBytes();
  std::vector<int32_t> sums(rowBytes);
  for (int64_t y = 0; y < result.size().height; ++y) {
    std::ranges::fill(sums, 0);
    for (int64_t tap = 0; tap < plan.taps; ++tap) {
      const uint8_t* row = source.row(plan.starts[y] + tap);
      const int32_t weight = plan.weights[y * plan.taps + tap];
      for (int64_t i = 0; i < rowBytes; ++i)
        sums[i] += row[i] * weight;
    }
    std::transform(sums.begin(), sums.end(), result.row(y), toByte);
  }
}

[[gnu::always_inline]] inline Image convolve(const Image& source, const Convolution& across,
                                             const Convolution& down) {
  Image narrow({std::ssize(across.starts), source.size().height}, source.channels());
  convolveAcross(source, across, narrow);
  Image result({narrow.size().width, std::ssize(down.starts)}, source.channels());
  convolveDown(narrow, down, result);
  return result;
}

/// The same code again, for processors that can multiply vectors of 32-bit integers.
[[gnu::target("avx2")]] Image convolveWithAvx2(const Image& source, const Convolution& across,
                                               const Convolution& down) {
  return convolve(source, across, down);
}

Image renderResampled(const LazyImage& source, Size size, Filter filter, Rect region) {
  checkImageSize(region.size());
  const Convolution across =
      planConvolution(source.size.width, size.width, region.x, region.width, filter);
  const Convolution down =
      planConvolution(source.size.height, size.height, region.y, region.height, filter);
  const Image needed =
      source.render({across.sourceBegin, down.sourceBegin, across.sourceCount, down.sourceCount});

  return __builtin_cpu_supports("avx2") ? convolveWithAvx2(needed, across, down)
                                        : convolve(needed, across, down);
}

} // namespace

LazyImage resample(LazyImage source, Size size, Filter filter) {
  if (source.size == size)
    return source;
  return {size, [source = std::move(source), size, filter](Rect region) {
            return renderResampled(source, size, filter, region);
          }};
}

} // namespace tb::runtime
