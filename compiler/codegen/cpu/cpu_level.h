#pragma once

#include <cstdint>
#include <string_view>

namespace tb::cpu {

/// A cache line, and the widest vector.
inline constexpr int64_t kArenaAlignment = 64;

/// An x86-64 level that code can be generated for.
struct CpuLevel {
  /// Up to any `+`, LLVM takes this as the name of a CPU.
  std::string_view name;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The L2 cache of a typical core at this level, which tiles are sized for.
  int64_t cacheBytes;
  /// Whether bf16 contractions take two terms at a time.
  bool multipliesPairs = false;
};

inline constexpr CpuLevel kAvx2{"x86-64-v3", 32, 16, 512 << 10};
inline constexpr CpuLevel kAvx512{"x86-64-v4", 64, 32, 1024 << 10};
inline constexpr CpuLevel kAvx512Bf16{"x86-64-v4+bf16", 64, 32, 1024 << 10, true};

} // namespace tb::cpu
