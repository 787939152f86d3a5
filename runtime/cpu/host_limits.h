#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace tb::runtime {

inline constexpr size_t kMaxCpus = 4096;
using CpuSet = std::bitset<kMaxCpus>;

/// The CPUs that a process may run on; 0 stands for this one. Empty if that cannot be read.
CpuSet affinity(int process = 0);

// In these, `root` is the folder that holds `proc` and `sys`. Both versions of cgroups are read,
// and a group is bound by the limits of all groups above it.

/// How many CPUs' worth of time this process's cgroup may use, if it has a quota.
std::optional<double> cpuQuota(const std::filesystem::path& root = "/");

/// What can be allocated without swapping or passing the cgroup's limit, if that is known.
std::optional<uint64_t> availableMemoryBytes(const std::filesystem::path& root = "/");

/// The most memory that this process has held at once.
uint64_t peakMemoryBytes();

} // namespace tb::runtime
