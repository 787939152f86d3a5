#include "runtime/data/sampling.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace tb::runtime {
namespace {

enum class Stream : uint8_t { Order, Augmentation, Synthetic };

/// A Feistel network on fewer bits, or with fewer rounds, favours some orders.
constexpr int kMinBits = 8;
constexpr int kRounds = 6;

Random randomFor(Stream stream, uint64_t seed, uint64_t epoch, uint64_t sample) {
  return {seed, static_cast<uint64_t>(stream), epoch, sample};
}

} // namespace

Random augmentationRandom(uint64_t seed, int64_t epoch, int64_t sample) {
  return randomFor(Stream::Augmentation, seed, epoch, sample);
}

Random syntheticRandom(uint64_t seed, int64_t sample) {
  return randomFor(Stream::Synthetic, seed, 0, sample);
}

Shuffle::Shuffle(int64_t size, uint64_t seed, int64_t epoch)
    : size_(size), halfBits_((std::max<int>(std::bit_width(size_ - 1), kMinBits) + 1) / 2),
      random_(randomFor(Stream::Order, seed, epoch, 0)) {}

void Shuffle::apply(std::span<int64_t> positions) const {
  // The network permutes a power of four. Following its cycle until it comes back into range
  // permutes exactly [0, size). All take a step together, so that no branch waits for a result.
  std::vector<size_t> outside(positions.size());
  std::iota(outside.begin(), outside.end(), 0);
  while (!outside.empty()) {
    for (const size_t i : outside)
      positions[i] = static_cast<int64_t>(permute(positions[i]));
    size_t kept = 0;
    for (const size_t i : outside) {
      outside[kept] = i;
      kept += std::cmp_greater_equal(positions[i], size_) ? 1 : 0;
    }
    outside.resize(kept);
  }
}

uint64_t Shuffle::permute(uint64_t value) const {
  const uint64_t mask = (uint64_t{1} << halfBits_) - 1;
  uint64_t left = value >> halfBits_;
  uint64_t right = value & mask;
  for (int round = 0; round < kRounds; ++round)
    left = std::exchange(right, left ^ (random_.at(right * kRounds + round) & mask));
  return left << halfBits_ | right;
}

} // namespace tb::runtime
