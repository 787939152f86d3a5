#include "runtime/report/format.h"
#include "runtime/report/profile_table.h"
#include "runtime/train/throughput.h"

#include <gmock/gmock.h>

namespace tb::runtime {
namespace {

TEST(Format, WritesQuantitiesForPeople) {
  EXPECT_EQ(formatBytes(1536), "1.50 KiB");
  EXPECT_EQ(formatBytes(uint64_t{300} << 30), "300 GiB");
  EXPECT_EQ(formatDuration(59.7), "1:00");
  EXPECT_EQ(formatDuration(3725), "1:02:05");
  EXPECT_EQ(formatRate(31.42), "31.4");
  EXPECT_EQ(formatRate(314159), "314159");
}

TEST(Throughput, LeavesOutTheFirstStepOnceThereIsASecond) {
  Throughput throughput;
  EXPECT_EQ(throughput.samplesPerSecond(), 0);
  throughput.addStep(8, 4);
  EXPECT_EQ(throughput.samplesPerSecond(), 2);
  throughput.addStep(8, 1);
  throughput.addStep(4, 1);
  EXPECT_EQ(throughput.samplesPerSecond(), 6);
}

TEST(ProfileTable, MergesTheLaunchesOfALineAndPutsTheSlowestFirst) {
  const std::vector<ProfileRow> rows = {{"gradient", "relu", "m.tb:4", 10, 0.2, 0, 4e9},
                                        {"gradient", "conv", "m.tb:3", 10, 0.5, 3e10, 1e9},
                                        {"gradient", "conv", "m.tb:3", 10, 0.3, 1e10, 1e9}};
  EXPECT_THAT(formatKernelTables(rows),
              testing::ElementsAre("profile of `gradient`, the mean of 10 steps:",
                                   "   ms/step  share  calls  GFLOP/s    GB/s  kernel  location",
                                   "    80.000  80.0%      2     50.0     2.5  conv    m.tb:3",
                                   "    20.000  20.0%      1        -    20.0  relu    m.tb:4",
                                   "   100.000 100.0%      3     40.0     6.0  total"));
}

TEST(ProfileTable, SplitsAStepAndLeavesOutWhatRanBetweenSteps) {
  auto row = [](Activity activity, double seconds, bool isWithinSteps = true) {
    return ProfileRow{.location = "m.tb:3",
                      .calls = 10,
                      .seconds = seconds,
                      .layer = "fc",
                      .activity = activity,
                      .isWithinSteps = isWithinSteps};
  };
  const std::vector<ProfileRow> rows = {
      row(Activity::Step, 1, false), row(Activity::Compute, 0.25),
      row(Activity::Compute, 0.25),  row(Activity::Communication, 0.3),
      row(Activity::Input, 0.15),    row(Activity::Compute, 9, false)};
  EXPECT_THAT(
      formatStepTables(rows),
      testing::IsSupersetOf({"    50.000 100.0%      2        -       -  fc     m.tb:3",
                             "    50.000 100.0%      2        -       -  m.tb:3",
                             "    50.000  50.0%      2        -       -  compute",
                             "    30.000  30.0%      1        -       -  exposed communication",
                             "    15.000  15.0%      1        -       -  input wait",
                             "     5.000   5.0%      0        -       -  other"}));
}

} // namespace
} // namespace tb::runtime
