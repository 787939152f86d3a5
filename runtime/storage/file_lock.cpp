#include "runtime/storage/file_lock.h"

#include "runtime/support/error.h"

#include <sys/file.h>

#include <cerrno>
#include <system_error>
#include <thread>

namespace tb::runtime::storage {

FileLock::FileLock(const std::filesystem::path& path) {
  std::error_code failure;
  std::filesystem::create_directories(path.parent_path(), failure);
  if (!failure)
    file_.reset(std::fopen(path.c_str(), "a+e"));
  if (!file_)
    throw Error("cannot write {}: {}; --cache names another folder", path.string(),
                failure ? failure.message() : std::generic_category().message(errno));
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
  while (flock(fileno(file_.get()), (kind == Kind::Shared ? LOCK_SH : LOCK_EX) | flags) != 0)
    if (errno != EINTR)
      return errno != EWOULDBLOCK;
  return true;
}

} // namespace tb::runtime::storage
