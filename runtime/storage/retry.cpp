#include "runtime/storage/retry.h"

#include "runtime/report/format.h"
#include "runtime/report/log.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <random>

namespace tb::runtime::storage {
namespace {

constexpr double kFirstWaitSeconds = 0.3;
constexpr double kLongestWaitSeconds = 20;

/// Single failures are routine, and go only to the log file.
constexpr int kFailuresBeforeWarning = 4;

/// Waits are drawn at random, so that hosts which failed together do not return together.
void backOff(int failures, const std::stop_token& stop) {
  std::random_device random;
  const double longest = std::min(std::ldexp(kFirstWaitSeconds, failures - 1), kLongestWaitSeconds);
  const std::chrono::duration<double> wait(
      std::uniform_real_distribution(longest / 2, longest)(random));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, wait, [] { return false; });
}

} // namespace

void Patience::retry(std::string_view action, const std::function<void()>& attempt) const {
  for (int failures = 0; !stop.stop_requested(); backOff(failures, stop)) {
    try {
      attempt();
      return;
    } catch (const PassingError& error) {
      failures = error.madeProgress ? 0 : failures + 1;
      if (failures >= attempts)
        throw Error("cannot {}: {} (after {})", action, error.what(),
                    formatCount(failures, "attempt"));
      const std::string line = fmt::format("trying again to {}: {}", action, error.what());
      if (failures == kFailuresBeforeWarning)
        log.warn("{}", line);
      else
        log.record(line);
    } catch (const Error& error) {
      throw Error("cannot {}: {}", action, error.what());
    }
  }
  throw Error("cannot {}: the run is ending", action);
}

} // namespace tb::runtime::storage
