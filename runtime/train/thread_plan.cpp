#include "runtime/train/thread_plan.h"

#include <algorithm>

namespace tb::runtime {
namespace {

/// Loading a sample costs little beside training on it, so a rank with fewer threads than this
/// loses less by loading between steps than by giving up a whole thread.
constexpr int kThreadsPerLoader = 8;

/// Keeps sums such as 3 * (1/3) from rounding down.
constexpr double kRoundingSlack = 1e-6;

} // namespace

int cpuShare(const CpuSet& mine, std::span<const CpuSet> hostRanks, std::optional<double> quota) {
  double share = 0;
  for (size_t cpu = 0; cpu < mine.size(); ++cpu)
    if (mine[cpu])
      share += 1 / static_cast<double>(std::ranges::count_if(
                       hostRanks, [&](const CpuSet& cpus) { return cpus[cpu]; }));
  if (quota)
    share = std::min(share, *quota / static_cast<double>(hostRanks.size()));
  return std::max(1, static_cast<int>(share + kRoundingSlack));
}

int idleCpus(const CpuSet& launcher, std::span<const CpuSet> hostRanks,
             std::optional<double> quota) {
  CpuSet used;
  for (const CpuSet& cpus : hostRanks)
    used |= cpus;
  const auto allowed = static_cast<double>(launcher.count());
  const auto usable = static_cast<int>(std::min(allowed, quota.value_or(allowed)));
  return std::max(0, usable - static_cast<int>(used.count()));
}

ThreadPlan planThreads(int threads, std::optional<int> loaderThreads) {
  const int loader = loaderThreads.value_or(threads / kThreadsPerLoader);
  return {.compute = std::max(1, threads - loader), .loader = loader};
}

} // namespace tb::runtime
