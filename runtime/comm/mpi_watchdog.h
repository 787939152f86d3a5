#pragma once

#include "runtime/comm/mpi_channel.h"
#include "runtime/comm/mpi_failures.h"
#include "runtime/comm/polling.h"
#include "runtime/comm/watchdog.h"

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace tb::runtime {

/// Finds the rank that the others are stuck on.
///
/// A collective does not tell whom it lacks. So a rank whose wait is overdue calls the roll: every
/// rank that is waiting too, or is between two kernels, answers, and the silent ones are named.
/// A rank in long work has a thread that answers for it, and that excuses the others' waits.
class MpiWatchdog final : public Watchdog {
public:
  explicit MpiWatchdog(FailureReporter report);

  /// Deals with what other ranks have sent. Does not return if that ends the job.
  void poll();

  void check(Clock::time_point start, std::string_view what) override;

  /// Calls `done` until it returns true, within the deadline.
  template <typename Done>
  void waitForRanks(Done done) {
    const Clock::time_point start = Clock::now();
    pollUntil([&] {
      check(start, "the other ranks");
      return done();
    });
  }

  [[noreturn]] void fail(const std::string& cause);

private:
  /// The tag of a message, which has no contents.
  enum class Signal : uint8_t { RollCall, Present, StillWorking };

  struct RollCall {
    Clock::time_point start;
    std::vector<bool> present;
  };

  /// "host node7, pid 4242"
  using ProcessName = std::array<char, 128>;

  void beginLongWork() override;
  void endLongWork() override;
  void standIn(const std::stop_token& stop);

  void receiveSignals();
  void send(Signal signal, int rank) const;
  void sendToOthers(Signal signal) const;
  [[noreturn]] void giveUp(std::string_view what);

  /// Held for every call of MPI that long work may overlap.
  std::recursive_mutex mutex_;
  MpiFailures failures_;
  MpiChannel channel_;
  /// By rank.
  std::vector<ProcessName> processes_;
  Clock::time_point lastPoll_;
  std::optional<RollCall> rollCall_;
  std::atomic<int> longWorkDepth_ = 0;
  std::jthread standIn_;
};

} // namespace tb::runtime
