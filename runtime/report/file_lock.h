#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>

namespace tb::runtime {

class Log;

/// How long to wait for a run's lock. The ranks of a launcher that has been killed take a moment to
/// follow it.
inline constexpr std::chrono::seconds kRunLockPatience{3};

/// A lock between processes, which ends with its holder. Where the file system has no locks, taking
/// one succeeds with a warning.
class FileLock {
public:
  enum class Kind : uint8_t { Shared, Exclusive };

  /// Creates the file, and takes no lock yet.
  FileLock(std::filesystem::path path, Log& log);

  /// False if another process is still in the way after `patience`.
  bool tryToTake(Kind kind, std::chrono::seconds patience = {});
  void waitFor(Kind kind);

private:
  bool take(Kind kind, int flags);

  std::filesystem::path path_;
  Log& log_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  bool hasWarned_ = false;
};

} // namespace tb::runtime
