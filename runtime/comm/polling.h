#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace tb::runtime {

/// Drives MPI forward, and says whether the request has ended.
inline bool hasEnded(MPI_Request& request) {
  int ended = 0;
  MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
  return ended != 0;
}

/// Calls `done` until it returns true. MPI's own waits spin, which starves the ranks that they
/// wait for when there are more ranks than cores. This one spins briefly and then sleeps between
/// polls, each time for a small part of what it has waited so far.
template <typename Done>
void pollUntil(Done done) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kSpinTime = std::chrono::microseconds(200);
  constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(2);
  constexpr int kWaitPerSleep = 16;
  // A poll moves a transfer on by only one fragment or one round.
  constexpr int kPollsPerSleep = 16;

  const Clock::time_point start = Clock::now();
  while (true) {
    for (int poll = 0; poll < kPollsPerSleep; ++poll)
      if (done())
        return;
    if (const Clock::duration waited = Clock::now() - start; waited > kSpinTime)
      std::this_thread::sleep_for(std::min(waited / kWaitPerSleep, kLongestSleep));
  }
}

} // namespace tb::runtime
