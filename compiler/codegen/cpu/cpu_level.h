#pragma once

#include <cstdint>
#include <string_view>

namespace tb::cpu {

/// An x86-64 level that code can be generated for.
struct CpuLevel {
  /// The level's name, which LLVM also takes as a CPU's.
  std::string_view name;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The L2 cache of a typical core at this level, which tiles are sized for.
  int64_t cacheBytes;
};

inline constexpr CpuLevel kAvx2{"x86-64-v3", 32, 16, 512 << 10};
inline constexpr CpuLevel kAvx512{"x86-64-v4", 64, 32, 1024 << 10};

} // namespace tb::cpu
