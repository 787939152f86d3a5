#pragma once

#include "test/cuda/launch/kernel_library.h"

namespace tb::stand_in {

constexpr uint32_t kWarpSize = 32;

/// Where a thread has stopped, and with what operands.
struct Stop {
  static constexpr uint64_t kExited = 0;

  uint64_t site = kExited;
  abi::Meeting meeting = abi::Meeting::Barrier;
  uint64_t mask = 0;
  uint64_t value = 0;
  uint64_t lane = 0;
  uint64_t clamp = 0;
  uint64_t result = 0;

  bool needsWarp() const { return meeting != abi::Meeting::Barrier; }
};

/// Carries out a shuffle or a vote, at which all of the warp must have stopped.
void exchange(std::span<Stop> warp);

} // namespace tb::stand_in
