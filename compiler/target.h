// What code is generated for.

#pragma once

#include "compiler/codegen/cpu/cpu_features.h"
#include "compiler/codegen/cuda/gpu_level.h"

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tb {

using Target = std::variant<cpu::CpuLevel, cuda::GpuLevel>;

inline bool isGpu(const Target& target) { return std::holds_alternative<cuda::GpuLevel>(target); }

/// As `--target` spells it.
inline std::string nameOf(const Target& target) {
  if (const auto* gpu = std::get_if<cuda::GpuLevel>(&target))
    return gpu->isAssembled ? "cuda:sm_" + std::to_string(gpu->capability) : "cuda";
  return "cpu:" + std::string(std::get<cpu::CpuLevel>(target).name);
}

/// CPUs, then GPUs, and of each the most preferred first.
inline std::vector<Target> allTargets() {
  std::vector<Target> targets(cpu::kLevels.begin(), cpu::kLevels.end());
  for (const int capability : cuda::kCapabilities)
    targets.emplace_back(cuda::GpuLevel{.capability = capability, .isAssembled = true});
  targets.emplace_back(cuda::GpuLevel());
  return targets;
}

inline std::optional<Target> findTarget(std::string_view name) {
  for (const Target& target : allTargets())
    if (nameOf(target) == name)
      return target;
  return std::nullopt;
}

/// The bytes that every offset in the target's arena is a multiple of.
inline int64_t arenaAlignmentOf(const Target& target) {
  return isGpu(target) ? cuda::kArenaAlignment : cpu::kArenaAlignment;
}

} // namespace tb
