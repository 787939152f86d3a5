#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>

namespace tb::runtime::storage {

/// A lock between processes, which ends with its holder. Where the file system has no locks, taking
/// one always succeeds.
class FileLock {
public:
  enum class Kind : uint8_t { Shared, Exclusive };

  /// Creates the file and its folder, and takes no lock yet.
  explicit FileLock(const std::filesystem::path& path);

  /// False if another process is still in the way after `patience`.
  bool tryToTake(Kind kind, std::chrono::seconds patience = {});
  void waitFor(Kind kind);

private:
  bool take(Kind kind, int flags);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

} // namespace tb::runtime::storage
