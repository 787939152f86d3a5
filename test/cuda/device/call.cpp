#include "test/cuda/device/call.h"

#include <chrono>
#include <cstdio>
#include <thread>

namespace tb::stand_in {
namespace {

thread_local std::string latestError;

} // namespace

void printBreach(const std::string& where, const Breach& breach) {
  if (*breach.what() != '\0')
    std::fprintf(stderr, "stand-in: %s: %s\n", where.c_str(), breach.what());
}

std::mutex& stateLock() {
  static std::mutex lock;
  return lock;
}

void yieldLock() {
  stateLock().unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  stateLock().lock();
}

int guard(const char* function, int breachStatus, const Body& body) {
  std::scoped_lock lock(stateLock());
  try {
    body();
    return 0;
  } catch (const Breach& breach) {
    printBreach(function, breach);
    latestError = breach.what();
    return breachStatus != 0 ? breachStatus : breach.result;
  } catch (const Refusal& refusal) {
    latestError = refusal.what();
    return refusal.status;
  }
}

const std::string& lastError() { return latestError; }

} // namespace tb::stand_in
