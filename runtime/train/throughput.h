#pragma once

#include <cstdint>

namespace tb::runtime {

/// Samples a second. The first steps warm caches and connections up, so they count only until there
/// is a later one.
class Throughput {
public:
  explicit Throughput(int64_t untimedSteps = 1) : untimedSteps_(untimedSteps) {}

  void addStep(int64_t samples, double seconds) {
    if (steps_++ == untimedSteps_) {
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
  int64_t untimedSteps_;
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  double seconds_ = 0;
};

} // namespace tb::runtime
