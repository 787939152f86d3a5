#include "tools/tbc/targets.h"

#include "runtime/support/error.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tb::tbc {
namespace {

/// A CPU below the lowest level can still compile for others.
cpu::CpuLevel hostLevel(Precision precision) {
  const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  for (const cpu::CpuLevel& level : cpu::kLevels)
    if ((!level.multipliesPairs || precision == Precision::Bf16) &&
        std::ranges::all_of(cpu::featuresOf(level),
                            [&](const std::string& feature) { return host.lookup(feature); }))
      return level;
  return cpu::kLevels.back();
}

Target parseTarget(const std::string& name, Precision precision) {
  if (name == "cpu")
    return hostLevel(precision);
  if (const std::optional<Target> target = findTarget(name)) {
    const auto* gpu = std::get_if<cuda::GpuLevel>(&*target);
    if (gpu != nullptr && precision == Precision::Bf16 &&
        gpu->capability < cuda::GpuLevel().capability)
      throw runtime::Error("the GPUs of {} have no bf16; use --precision f16", name);
    return *target;
  }
  std::set<std::string> known = {"cpu"};
  for (const Target& target : allTargets())
    known.insert(nameOf(target));
  throw runtime::Error("unknown target `{}`; the targets are {}", name, fmt::join(known, ", "));
}

} // namespace

std::vector<Target> parseTargets(std::span<const std::string> names, Precision precision) {
  std::set<std::string> chosen;
  for (const std::string& name : names)
    chosen.insert(nameOf(parseTarget(name, precision)));
  std::vector<Target> targets = allTargets();
  std::erase_if(targets, [&](const Target& target) { return !chosen.contains(nameOf(target)); });
  return targets;
}

} // namespace tb::tbc
