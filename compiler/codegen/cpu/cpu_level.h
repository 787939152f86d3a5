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
};

inline constexpr CpuLevel kAvx2{"x86-64-v3", 32, 16};
inline constexpr CpuLevel kAvx512{"x86-64-v4", 64, 32};

} // namespace tb::cpu
