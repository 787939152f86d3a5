#include "tools/tbc/targets.h"

#include "compiler/codegen/cpu/cpu_features.h"
#include "runtime/support/error.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <algorithm>
#include <set>

namespace tb::tbc {
namespace {

using cpu::kLevels;

/// A CPU below the lowest level can still compile for others.
cpu::CpuLevel hostLevel() {
  const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  for (const cpu::CpuLevel& level : kLevels)
    if (std::ranges::all_of(cpu::featuresOf(level),
                            [&](const std::string& feature) { return host.lookup(feature); }))
      return level;
  return kLevels.back();
}

cpu::CpuLevel parseTarget(const std::string& name) {
  if (name == "cpu")
    return hostLevel();
  for (const cpu::CpuLevel& level : kLevels)
    if (name == "cpu:" + std::string(level.name))
      return level;
  constexpr std::string_view kKnown = "cpu, cpu:x86-64-v3 (AVX2) and cpu:x86-64-v4 (AVX-512)";
  if (name == "cuda" || name.starts_with("cuda:"))
    throw runtime::Error("this tbc cannot generate code for `{}`; its targets are {}", name,
                         kKnown);
  throw runtime::Error("unknown target `{}`; the targets are {}", name, kKnown);
}

} // namespace

std::vector<cpu::CpuLevel> parseTargets(std::span<const std::string> names) {
  std::set<std::string_view> chosen;
  if (names.empty())
    chosen = {hostLevel().name, cpu::kAvx2.name};
  for (const std::string& name : names)
    chosen.insert(parseTarget(name).name);

  std::vector<cpu::CpuLevel> levels;
  std::ranges::copy_if(kLevels, std::back_inserter(levels),
                       [&](const cpu::CpuLevel& level) { return chosen.contains(level.name); });
  return levels;
}

} // namespace tb::tbc
