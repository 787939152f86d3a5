#pragma once

#include <cstdint>
#include <initializer_list>

namespace tb::runtime {

/// A counter-based stream of random numbers: draw N is a function of the key and N alone.
///
/// This is SplitMix64. The distributions of <random> differ between C++ libraries, so a run that
/// used them could not be repeated on another machine.
class Random {
public:
  /// Keys that differ in any word, or in the order of their words, give unrelated streams.
  Random(std::initializer_list<uint64_t> key) {
    for (uint64_t word : key)
      key_ = mix(at(0) ^ word);
  }

  /// The draw at `position`, wherever the stream stands.
  uint64_t at(uint64_t position) const { return mix(key_ + (position + 1) * kGoldenRatio); }

  uint64_t next() { return at(position_++); }

  /// An integer in [0, bound), biased by at most bound / 2^64.
  int64_t below(int64_t bound) {
    return static_cast<int64_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }

  /// A number in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }

private:
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t key_ = 0;
  uint64_t position_ = 0;
};

} // namespace tb::runtime
