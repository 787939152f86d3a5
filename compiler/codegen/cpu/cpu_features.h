#pragma once

#include "compiler/codegen/cpu/cpu_level.h"

#include <array>
#include <string>
#include <vector>

namespace tb::cpu {

/// The widest first.
inline constexpr std::array kLevels = {kAvx512Bf16, kAvx512, kAvx2};

/// What a CPU must have to run the code of `level`, as GCC and LLVM name it.
inline std::vector<std::string> featuresOf(const CpuLevel& level) {
  std::vector<std::string> features = {"avx2", "fma",  "avx",   "bmi",
                                       "bmi2", "f16c", "lzcnt", "movbe"};
  if (level.name.starts_with(kAvx512.name))
    features.insert(features.end(), {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  if (level.name == kAvx512Bf16.name)
    features.emplace_back("avx512bf16");
  return features;
}

} // namespace tb::cpu
