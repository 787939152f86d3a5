#include "test/cuda/launch/warp.h"

#include "test/cuda/device/call.h"

#include <optional>

namespace tb::stand_in {
namespace {

/// The lane that a shuffle reads, by the definition of shfl.sync in the PTX manual.
std::optional<int> sourceLane(const Stop& stop, int lane) {
  constexpr int kLaneBits = kWarpSize - 1;
  int operand = stop.lane & kLaneBits;
  int segmentMask = (stop.clamp >> 8) & kLaneBits;
  int bound = (lane & segmentMask) | (stop.clamp & kLaneBits & ~segmentMask);
  int source = 0;
  switch (stop.meeting) {
  case abi::Meeting::Up:
    source = lane - operand;
    return source >= bound ? std::optional(source) : std::nullopt;
  case abi::Meeting::Down:
    source = lane + operand;
    break;
  case abi::Meeting::Butterfly:
    source = lane ^ operand;
    break;
  default:
    source = (lane & segmentMask) | (operand & ~segmentMask);
  }
  return source <= bound ? std::optional(source) : std::nullopt;
}

} // namespace

void exchange(std::span<Stop> warp) {
  uint32_t votes = 0;
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    if (warp.size() != kWarpSize || warp[lane].site != warp[0].site)
      breach(CUDA_ERROR_LAUNCH_FAILED, "divergence: not all 32 lanes reach a shuffle or vote");
    if (warp[lane].mask != ~0U)
      breach(CUDA_ERROR_LAUNCH_FAILED, "a shuffle or vote does not name all 32 lanes");
    votes |= (warp[lane].value & 1) << lane;
  }
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    Stop& stop = warp[lane];
    if (stop.meeting == abi::Meeting::Ballot)
      stop.result = votes;
    else if (std::optional<int> source = sourceLane(stop, lane))
      stop.result = warp[*source].value | uint64_t{1} << 32;
    else
      stop.result = stop.value;
  }
}

} // namespace tb::stand_in
