// What a rank may use of its host: the limits, the share of the CPUs, and the check of memory.

#include "runtime/cpu/host_limits.h"
#include "runtime/train/memory_check.h"
#include "runtime/train/thread_plan.h"
#include "test/unit/runtime/sample_program.h"

#include <unistd.h>

#include <fstream>

namespace tb::runtime {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr uint64_t kGibibyte = uint64_t{1} << 30;

class HostLimits : public testing::Test {
protected:
  ~HostLimits() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  std::filesystem::path root = fmt::format("{}tb-host-{}", testing::TempDir(), getpid());
};

TEST_F(HostLimits, AreUnknownWithoutTheFiles) {
  EXPECT_EQ(cpuQuota(root), std::nullopt);
  EXPECT_EQ(availableMemoryBytes(root), std::nullopt);
}

TEST_F(HostLimits, TakeTheTightestQuotaOfAllParents) {
  write("proc/self/cgroup", "0::/jobs/7/step\n");
  write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/jobs/7/cpu.max", "400000 100000\n");
  write("sys/fs/cgroup/jobs/7/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cpuQuota(root), 2.5);
}

TEST_F(HostLimits, ReadVersionOneFromWithinAContainer) {
  write("proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n");
  EXPECT_EQ(cpuQuota(root), 3);
  EXPECT_EQ(availableMemoryBytes(root), 5000U);

  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpuQuota(root), std::nullopt);
}

TEST_F(HostLimits, CountCachedFilesAsFree) {
  write("proc/meminfo", "MemTotal: 100 kB\nMemFree: 1 kB\nMemAvailable: 50 kB\n");
  EXPECT_EQ(availableMemoryBytes(root), 50U * 1024);

  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/memory.max", "9000\n");
  write("sys/fs/cgroup/memory.current", "8000\n");
  write("sys/fs/cgroup/memory.stat", "anon 1000\ninactive_file 4000\nactive_file 3000\n");
  EXPECT_EQ(availableMemoryBytes(root), 8000U);
}

TEST(CpuShare, DividesTheCpusAmongUnboundRanks) {
  const CpuSet eight = 0xFF;
  EXPECT_EQ(cpuShare(eight, std::vector(1, eight), {}), 8);
  EXPECT_EQ(cpuShare(eight, std::vector(3, eight), {}), 2);
  EXPECT_EQ(cpuShare(eight, std::vector(4, eight), {}), 2);
  EXPECT_EQ(cpuShare(eight, std::vector(16, eight), {}), 1);
}

TEST(CpuShare, CountsOnlyTheRanksOnTheSameSocket) {
  const std::vector<CpuSet> ranks = {0x03F, 0xFC0, 0x03F, 0x03F};
  EXPECT_EQ(cpuShare(ranks[0], ranks, {}), 2);
  EXPECT_EQ(cpuShare(ranks[1], ranks, {}), 6);
}

TEST(CpuShare, DividesTheQuota) {
  const CpuSet eight = 0xFF;
  EXPECT_EQ(cpuShare(eight, std::vector(2, eight), 5), 2);
  EXPECT_EQ(cpuShare(eight, std::vector(2, eight), 0.5), 1);
}

TEST(IdleCpus, AreThoseThatOnlyTheBindingKeepsUnused) {
  const std::vector<CpuSet> bound = {0b01, 0b10};
  EXPECT_EQ(idleCpus(0xFF, bound, {}), 6);
  EXPECT_EQ(idleCpus(0b11, bound, {}), 0);
  EXPECT_EQ(idleCpus(0xFF, bound, 2), 0);
}

TEST(ThreadPlan, LoaderThreadsComeOutOfTheShare) {
  for (int threads = 1; threads <= 128; ++threads) {
    const ThreadPlan plan = planThreads(threads, {});
    EXPECT_EQ(plan.compute + plan.loader, threads);
  }
  EXPECT_EQ(planThreads(16, {}).loader, 2);
  EXPECT_EQ(planThreads(16, 6).compute, 10);
  EXPECT_EQ(planThreads(2, 4).compute, 1);
}

std::string refusal(int ranks, uint64_t available) {
  const std::vector<MemoryNeed> needs(ranks, {.fixed = kGibibyte, .scaling = 4 * kGibibyte});
  return errorOf([&] { checkMemory(needs, available, /*batch=*/64); });
}

TEST(MemoryCheck, AddsUpTheRanksOfAHost) {
  EXPECT_EQ(refusal(2, 10 * kGibibyte), "(no error)");
  // Three ranks need 3 + 12 GiB with a batch of 64, and 3 + 6 GiB with 32.
  EXPECT_THAT(refusal(3, 10 * kGibibyte),
              AllOf(HasSubstr("3 ranks on this host would need 15.0 GiB"),
                    HasSubstr("10.0 GiB is free"), HasSubstr("-D batch=32")));
}

TEST(MemoryCheck, SaysWhenNoBatchFits) {
  EXPECT_THAT(refusal(3, 2 * kGibibyte),
              AllOf(HasSubstr("no batch size"), HasSubstr("fewer ranks")));
}

} // namespace
} // namespace tb::runtime
