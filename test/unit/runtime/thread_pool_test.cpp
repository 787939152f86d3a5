#include "runtime/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <fstream>
#include <string>
#include <unistd.h>

namespace tb::runtime {
namespace {

bool isAsleep(pid_t thread) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("State:\tS"))
      return true;
  return false;
}

/// Makes each of the pool's threads call `body` once: no task ends before all have begun.
template <typename Body>
void onEveryThread(ThreadPool& pool, Body body) {
  std::barrier everyone(pool.threads());
  pool.parallelFor(pool.threads(), [&](int64_t /*task*/, int thread) {
    body(thread);
    everyone.arrive_and_wait();
  });
}

TEST(ThreadPool, RunsEachTaskOfEachLoopOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 5000; ++loop) {
      std::vector<std::atomic<int>> runs(loop % 23);
      pool.parallelFor(std::ssize(runs), [&](int64_t task, int /*thread*/) { ++runs.at(task); });
      for (const int count : runs)
        ASSERT_EQ(count, 1) << threads << " threads";
    }
  }
}

TEST(ThreadPool, GivesEachThreadANumberOfItsOwn) {
  ThreadPool pool(3);
  std::vector<pid_t> ids(3);
  onEveryThread(pool, [&](int thread) { ids.at(thread) = gettid(); });
  EXPECT_EQ(ids[0], gettid());
  EXPECT_EQ(std::ranges::count(ids, 0), 0);
}

TEST(ThreadPool, IdleWorkersFallAsleepAndWakeAgain) {
  ThreadPool pool(3);
  std::vector<pid_t> ids(3);
  for (int round = 0; round < 3; ++round) {
    onEveryThread(pool, [&](int thread) { ids.at(thread) = gettid(); });
    // The bound only keeps a failure from hanging.
    for (int look = 0; !isAsleep(ids[1]) || !isAsleep(ids[2]); ++look) {
      ASSERT_LT(look, 60'000);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

} // namespace
} // namespace tb::runtime
