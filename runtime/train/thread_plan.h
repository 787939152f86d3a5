#pragma once

#include "runtime/cpu/host_limits.h"

#include <optional>
#include <span>

namespace tb::runtime {

/// How many CPUs a rank can count as its own, at least 1. `hostRanks` holds the affinity of every
/// rank on its host, itself included: a CPU is divided among the ranks that may run on it, and the
/// cgroup's quota among them all.
int cpuShare(const CpuSet& mine, std::span<const CpuSet> hostRanks, std::optional<double> quota);

/// How many of the CPUs that the launcher could use no rank is allowed on.
int idleCpus(const CpuSet& launcher, std::span<const CpuSet> hostRanks,
             std::optional<double> quota);

struct ThreadPlan {
  /// Counts the main thread.
  int compute = 1;
  /// With none, the main thread loads each batch between steps.
  int loader = 0;
};

/// Divides a rank's threads between kernels and the loader, whose part a user may have chosen.
ThreadPlan planThreads(int threads, std::optional<int> loaderThreads);

} // namespace tb::runtime
