#include "runtime/cpu/host_limits.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace tb::runtime {
namespace {

using std::filesystem::path;

constexpr int64_t kKibibyte = 1024;

/// The files in which a version of cgroups keeps its account of memory.
struct MemoryFiles {
  const char* limit;
  const char* usage;
  /// Keys of `memory.stat` for cached files, which are given up on demand.
  std::array<const char*, 2> cache;
};

constexpr std::array kMemoryFiles = {
    MemoryFiles{"memory.max", "memory.current", {"active_file", "inactive_file"}},
    MemoryFiles{"memory.limit_in_bytes",
                "memory.usage_in_bytes",
                {"total_active_file", "total_inactive_file"}}};

/// The numbers that a file starts with. None if it is missing or starts with "max".
std::vector<int64_t> readNumbers(const path& file) {
  std::ifstream stream(file);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; stream >> number;)
    numbers.push_back(number);
  return numbers;
}

/// The number on the line that starts with the word `key`.
std::optional<int64_t> readField(const path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    std::string word;
    int64_t value = 0;
    if (std::istringstream(line) >> word >> value && word == key)
      return value;
  }
  return std::nullopt;
}

/// The folders of this process's cgroups for `controller`, and of all groups above them. In a
/// container some do not exist, and the topmost stands for the container's own group.
std::vector<path> cgroupFolders(const path& root, const std::string& controller) {
  std::vector<path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  // A line is ID:CONTROLLERS:GROUP, and version 2 lists no controllers.
  for (std::string id, controllers, group; std::getline(stream, id, ':') &&
                                           std::getline(stream, controllers, ':') &&
                                           std::getline(stream, group);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const path& part : path(group).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

template <typename T>
void keepLeast(std::optional<T>& least, T value) {
  least = std::min(least.value_or(value), value);
}

std::optional<int64_t> roomInCgroup(const path& folder, const MemoryFiles& files) {
  const std::vector<int64_t> limit = readNumbers(folder / files.limit);
  const std::vector<int64_t> usage = readNumbers(folder / files.usage);
  if (limit.empty() || usage.empty())
    return std::nullopt;
  int64_t held = usage[0];
  for (const char* key : files.cache)
    held -= readField(folder / "memory.stat", key).value_or(0);
  return limit[0] - std::clamp<int64_t>(held, 0, limit[0]);
}

} // namespace

CpuSet affinity(int process) {
  std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> mask{};
  CpuSet cpus;
  if (sched_getaffinity(process, sizeof mask, mask.data()) == 0)
    for (size_t cpu = 0; cpu < kMaxCpus; ++cpu)
      cpus[cpu] = CPU_ISSET(cpu % CPU_SETSIZE, &mask[cpu / CPU_SETSIZE]);
  return cpus;
}

std::optional<double> cpuQuota(const path& root) {
  std::optional<double> least;
  for (const path& folder : cgroupFolders(root, "cpu")) {
    // A quota and its period: version 2 has both in one file.
    std::vector<int64_t> numbers;
    for (const char* file : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"})
      std::ranges::copy(readNumbers(folder / file), std::back_inserter(numbers));
    if (numbers.size() == 2 && numbers[0] > 0 && numbers[1] > 0)
      keepLeast(least, static_cast<double>(numbers[0]) / static_cast<double>(numbers[1]));
  }
  return least;
}

std::optional<uint64_t> availableMemoryBytes(const path& root) {
  std::optional<uint64_t> least;
  if (const auto kibibytes = readField(root / "proc/meminfo", "MemAvailable:"))
    least = *kibibytes * kKibibyte;
  for (const path& folder : cgroupFolders(root, "memory"))
    for (const MemoryFiles& files : kMemoryFiles)
      if (const auto room = roomInCgroup(folder, files))
        keepLeast<uint64_t>(least, *room);
  return least;
}

uint64_t peakMemoryBytes() {
  // Not getrusage, whose figure may be that of the process that started this one.
  return readField("/proc/self/status", "VmHWM:").value_or(0) * kKibibyte;
}

} // namespace tb::runtime
