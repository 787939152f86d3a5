#include "runtime/report/file_lock.h"

#include "runtime/report/log.h"
#include "runtime/support/error.h"

#include <sys/file.h>

#include <cerrno>
#include <system_error>
#include <thread>

namespace tb::runtime {

FileLock::FileLock(std::filesystem::path path, Log& log)
    : path_(std::move(path)), log_(log), file_(std::fopen(path_.c_str(), "a+e"), std::fclose) {
  if (!file_)
    throw Error("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

bool FileLock::tryToTake(Kind kind, std::chrono::seconds patience) {
  constexpr std::chrono::milliseconds kPause{50};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!take(kind, LOCK_NB)) {
    if (std::chrono::steady_clock::now() >= deadline)
      return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

void FileLock::waitFor(Kind kind) { take(kind, 0); }

bool FileLock::take(Kind kind, int flags) {
  while (flock(fileno(file_.get()), (kind == Kind::Shared ? LOCK_SH : LOCK_EX) | flags) != 0) {
    const int cause = errno;
    if (cause == EINTR)
      continue;
    if (cause == EWOULDBLOCK)
      return false;
    if (!std::exchange(hasWarned_, true))
      log_.warn("cannot lock {}: {}; nothing keeps a second job out of that folder", path_.string(),
                std::generic_category().message(cause));
    break;
  }
  return true;
}

} // namespace tb::runtime
