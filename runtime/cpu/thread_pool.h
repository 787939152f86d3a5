#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace tb::runtime {

/// Runs parallel loops that may last only microseconds, one after another.
///
/// Threads claim tasks one at a time, and the caller works too. It waits for tasks and never for
/// threads, so a worker that is asleep or has no core delays nobody. Workers flush denormals.
class ThreadPool {
public:
  /// `threads` counts the caller.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls `body(task, thread)` for each task in [0, tasks), and returns when all have ended.
  /// The caller is thread 0. `body` must not throw.
  template <typename Body>
  void parallelFor(int64_t tasks, const Body& body) {
    if (tasks <= 1 || workers_.empty()) {
      for (int64_t task = 0; task < tasks; ++task)
        body(task, 0);
      return;
    }
    run({tasks, &body, [](const void* erased, int64_t task, int thread) {
           (*static_cast<const Body*>(erased))(task, thread);
         }});
  }

private:
  static constexpr size_t kCacheLineBytes = 64;

  struct Loop {
    int64_t tasks = 0;
    const void* body = nullptr;
    void (*call)(const void* body, int64_t task, int thread) = nullptr;
  };

  /// Lets threads wait for a condition on atomics: they spin briefly, then sleep.
  class Signal {
  public:
    template <typename Condition>
    void waitUntil(Condition condition);

    /// To be called after the condition has become true. Nearly free if nobody sleeps.
    void notify();

  private:
    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable wake_;
  };

  void run(const Loop& loop);
  void runTasks(int thread);
  void serve(int thread);
  void stop();

  /// Read only by a thread that has claimed a task, so the loop cannot end meanwhile.
  Loop loop_;
  alignas(kCacheLineBytes) std::atomic<int64_t> unclaimed_ = 0;
  alignas(kCacheLineBytes) std::atomic<int64_t> unfinished_ = 0;
  alignas(kCacheLineBytes) std::atomic<bool> stopping_ = false;
  Signal workArrived_;
  Signal workEnded_;
  std::vector<std::thread> workers_;
};

} // namespace tb::runtime
