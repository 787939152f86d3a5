#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace tb::runtime {

/// Ends a job in which a wait outlasts --timeout. This one serves a process on its own.
class Watchdog {
public:
  using Clock = std::chrono::steady_clock;

  virtual ~Watchdog() = default;

  void setTimeout(int64_t seconds);

  /// The update that this rank is at, counted from 1, for messages.
  void setStep(int64_t step) { step_ = step; }

  /// To be called again and again by a wait for `what` that began at `start`. Throws, or ends the
  /// job, once that is too long ago.
  virtual void check(Clock::time_point start, std::string_view what);

protected:
  /// Whether a wait has used up its time.
  bool isOverdue(Clock::time_point start);

  /// Gives the present wait all its time again.
  void excuse() { excusedUntil_ = Clock::now(); }

  Clock::duration timeout() const { return timeout_; }

  /// "gave up waiting for WHAT at step 5, after 600 s"
  std::string describeWait(std::string_view what) const;

private:
  friend class LongWork;
  virtual void beginLongWork() {}
  virtual void endLongWork() {}

  std::chrono::seconds timeout_ = std::chrono::minutes(10);
  int64_t step_ = 0;
  Clock::time_point lastCheck_;
  Clock::time_point excusedUntil_;
};

/// While this lives, other ranks wait for this one as long as it takes: it is indexing, copying or
/// saving. A process that is frozen meanwhile still counts as stuck. The work must make no
/// collective call.
class LongWork {
public:
  explicit LongWork(Watchdog& watchdog) : watchdog_(watchdog) { watchdog_.beginLongWork(); }
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork() { watchdog_.endLongWork(); }

private:
  Watchdog& watchdog_;
};

} // namespace tb::runtime
