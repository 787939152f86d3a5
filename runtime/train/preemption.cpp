#include "runtime/train/preemption.h"

#include "runtime/comm/communicator.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace tb::runtime {
namespace {

std::atomic<bool> deferred = false;
std::atomic<bool> requested = false;
std::atomic<bool> interrupted = false;
std::atomic<bool> hasLauncher = false;

void handleSignal(int number) {
  requested = true;
  // Schedulers repeat their signals, so only a person's second one means impatience.
  const bool isImpatient = number == SIGINT && interrupted.exchange(true);
  if (deferred && !isImpatient)
    return;
  constexpr std::string_view kMessage = "tbrun: stopped by a signal, without saving\n";
  // A launcher sends SIGTERM to clear up after a rank that has failed, and has said why.
  if (number != SIGTERM || !hasLauncher)
    std::ignore = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(kPreemptedStatus);
}

} // namespace

void catchStopSignals() {
  hasLauncher = startedByLauncher();
  struct sigaction action{};
  action.sa_handler = handleSignal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGUSR1, SIGINT}) {
    // A shell has its background jobs ignore Ctrl-C, which is meant for another.
    struct sigaction before{};
    ::sigaction(number, nullptr, &before);
    if (number != SIGINT || before.sa_handler != SIG_IGN)
      ::sigaction(number, &action, nullptr);
  }
}

void deferStopSignals() { deferred = true; }

void requestStop() { requested = true; }

bool stopIsRequested() { return requested; }

bool anyRankMustStop(Communicator& communicator) {
  return std::ranges::max(gatherOne<uint8_t>(communicator, stopIsRequested() ? 1 : 0)) != 0;
}

} // namespace tb::runtime
