#pragma once

#include <algorithm>
#include <cstdint>

namespace tb::runtime {

/// A place in the endless sequence of training samples. It counts samples, not steps, so it means
/// the same for any batch size and number of ranks.
struct DataPosition {
  /// Counts from 0.
  int64_t epoch = 0;
  /// How many of the epoch's samples lie before it.
  int64_t offset = 0;

  bool operator==(const DataPosition&) const = default;

  /// The place after `steps` that take `stepSamples` each. The last step of an epoch takes only
  /// what is left of it.
  DataPosition after(int64_t steps, int64_t stepSamples, int64_t epochSamples) const {
    const int64_t left = stepsLeft(stepSamples, epochSamples);
    if (steps < left)
      return {epoch, offset + steps * stepSamples};
    const int64_t perEpoch = DataPosition().stepsLeft(stepSamples, epochSamples);
    return {epoch + 1 + (steps - left) / perEpoch, (steps - left) % perEpoch * stepSamples};
  }

  /// The steps to the end of the epoch.
  int64_t stepsLeft(int64_t stepSamples, int64_t epochSamples) const {
    return (epochSamples - offset - 1) / stepSamples + 1;
  }

  /// The samples that the next step takes.
  int64_t samplesInStep(int64_t stepSamples, int64_t epochSamples) const {
    return std::min(stepSamples, epochSamples - offset);
  }
};

} // namespace tb::runtime
