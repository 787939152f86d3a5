#include "runtime/comm/watchdog.h"

#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime {
namespace {

/// A wait checks many times a second. After a longer gap this process was itself not running, as
/// when a scheduler suspends the whole job, and the time proves nothing about the others.
constexpr std::chrono::seconds kSuspension{1};

/// The clock counts nanoseconds in 64 bits.
constexpr std::chrono::seconds kLongestTimeout = std::chrono::years(100);

} // namespace

void Watchdog::setTimeout(int64_t seconds) {
  timeout_ = std::min(std::chrono::seconds(seconds), kLongestTimeout);
}

void Watchdog::check(Clock::time_point start, std::string_view what) {
  if (isOverdue(start))
    throw Error("{}; if it is not stuck, only slow, raise --timeout", describeWait(what));
}

bool Watchdog::isOverdue(Clock::time_point start) {
  const Clock::time_point now = Clock::now();
  if (now - std::max(start, std::exchange(lastCheck_, now)) > kSuspension)
    excuse();
  return now - std::max(start, excusedUntil_) > timeout_;
}

std::string Watchdog::describeWait(std::string_view what) const {
  return fmt::format("gave up waiting for {} {}, after {} s", what,
                     step_ == 0 ? "before the first step" : fmt::format("at step {}", step_),
                     timeout_.count());
}

} // namespace tb::runtime
