#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace tb::runtime::storage {

/// A file as it was when it was opened, though it grows, or is replaced or removed, meanwhile.
class OpenFile {
public:
  /// Differs between any two states of a file.
  struct Version {
    uint64_t size = 0;
    uint64_t inode = 0;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;

    bool operator==(const Version&) const = default;
  };

  /// Nothing if the file has gone.
  static std::optional<OpenFile> open(const std::filesystem::path& path);

  const Version& version() const { return version_; }
  uint64_t size() const { return version_.size; }

  /// Up to `count` bytes.
  std::string read(uint64_t offset, uint64_t count) const;
  std::string sha256() const;

private:
  OpenFile(std::filesystem::path path, std::FILE* file);

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Version version_;
};

} // namespace tb::runtime::storage
