#include "runtime/cpu/thread_pool.h"

#include "runtime/cpu/flush_denormals.h"
#include "runtime/support/error.h"

#include <chrono>
#include <system_error>

namespace tb::runtime {
namespace {

/// Several times the cost of a sleep and a wake-up, and longer than most gaps between phases.
constexpr std::chrono::microseconds kSpinTime{200};

} // namespace

template <typename Condition>
void ThreadPool::Signal::waitUntil(Condition condition) {
  if (condition())
    return;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    _mm_pause();
    if (condition())
      return;
  } while (std::chrono::steady_clock::now() < deadline);

  // The atomics are sequentially consistent: either this thread sees the condition, or the
  // notifier sees the sleeper.
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, condition);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0)
    return;
  // Taking the lock lets a thread that has just tested the condition reach its sleep.
  std::unique_lock lock(mutex_);
  lock.unlock();
  wake_.notify_all();
}

ThreadPool::ThreadPool(int threads) {
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    throw Error("cannot start {} threads: {}", threads, error.code().message());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  workArrived_.notify();
  for (std::thread& worker : workers_)
    worker.join();
}

void ThreadPool::run(const Loop& loop) {
  loop_ = loop;
  unfinished_ = loop.tasks;
  unclaimed_ = loop.tasks;
  workArrived_.notify();
  runTasks(0);
  workEnded_.waitUntil([&] { return unfinished_ == 0; });
}

void ThreadPool::runTasks(int thread) {
  int64_t finished = 0;
  // A claim that comes too late only drives the count below zero; the next loop overwrites it.
  for (int64_t left = unclaimed_--; left > 0; left = unclaimed_--, ++finished)
    loop_.call(loop_.body, loop_.tasks - left, thread);
  if (finished > 0 && unfinished_.fetch_sub(finished) == finished)
    workEnded_.notify();
}

void ThreadPool::serve(int thread) {
  const FlushDenormals flush;
  while (!stopping_) {
    runTasks(thread);
    workArrived_.waitUntil([&] { return unclaimed_ > 0 || stopping_; });
  }
}

} // namespace tb::runtime
