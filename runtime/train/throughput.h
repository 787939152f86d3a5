#pragma once

#include <cstdint>

namespace tb::runtime {

/// Samples a second. The first step warms caches and connections up, so it counts only until there
/// is a second.
class Throughput {
public:
  void addStep(int64_t samples, double seconds) {
    if (++steps_ == 2) {
      samples_ = 0;
      seconds_ = 0;
    }
    samples_ += samples;
    seconds_ += seconds;
  }

  double samplesPerSecond() const {
    return steps_ == 0 ? 0 : static_cast<double>(samples_) / seconds_;
  }

private:
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  double seconds_ = 0;
};

} // namespace tb::runtime
