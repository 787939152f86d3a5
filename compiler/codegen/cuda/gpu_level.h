#pragma once

#include <array>
#include <cstdint>

namespace tb::cuda {

inline constexpr int64_t kWarpThreads = 32;
/// Every kernel has blocks of one size, so that any two can share a launch.
inline constexpr int64_t kBlockThreads = 256;
inline constexpr int64_t kWarpsPerBlock = kBlockThreads / kWarpThreads;
/// The widest load of one thread, and how many of the narrowest floats that is.
inline constexpr int64_t kVectorBytes = 16;
inline constexpr int64_t kMaxLanes = 8;
/// A kernel's parameters take at most 4 KiB.
inline constexpr int64_t kMaxArguments = 500;
/// What cuBLASLt assumes of a pointer.
inline constexpr int64_t kArenaAlignment = 256;

/// The compute capabilities that code can be generated for, the newest first: 90 is 9.0.
inline constexpr std::array kCapabilities = {120, 103, 100, 90, 89, 86, 80, 75};

/// The GPUs that code is generated for: those of a compute capability, and all later ones.
struct GpuLevel {
  /// The default is the first with bf16.
  int capability = 80;
  /// Whether the artifact holds machine code beside the PTX, which a driver has to compile.
  bool isAssembled = false;
  /// About as many as an H100 runs at once: 8 on each of 132 multiprocessors.
  int64_t blocksToFill = 1024;
};

} // namespace tb::cuda
