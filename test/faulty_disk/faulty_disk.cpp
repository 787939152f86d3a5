// Preloaded into tbrun, this stands for a network file system that has no locks, and that never
// answers the sync with which a checkpoint begins.

#include <cerrno>
#include <chrono>
#include <thread>

extern "C" int flock(int /*descriptor*/, int /*operation*/) {
  errno = ENOLCK;
  return -1;
}

extern "C" int fdatasync(int /*descriptor*/) {
  std::this_thread::sleep_for(std::chrono::days(1));
  return 0;
}
