// Keeps the lists of a large tree's folders between runs.
//
// Adding, removing or renaming a file changes its folder's timestamps. So a list is good for as
// long as they stay the same, and checking ImageNet takes a thousand calls instead of a walk
// over a million names. The cache never fails a run: where it is of no use, folders are read.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tb::runtime {

struct FolderEntry {
  /// Where a link leads can change while its folder does not, so that is left open.
  enum class Kind : char { File = 'f', Folder = 'd', Link = 'l' };

  std::string name;
  Kind kind;
};

/// All that `folder` holds, sorted by name.
std::vector<FolderEntry> readFolder(const std::filesystem::path& folder);

struct FolderList {
  /// What the file system said of the folder just before it was read. Empty if that would not
  /// show a later change.
  std::vector<int64_t> stamp;
  std::vector<FolderEntry> entries;
};

/// By the folder's real path.
using FolderLists = std::map<std::string, FolderList>;

std::vector<std::byte> encodeFolderLists(const FolderLists& lists);

/// Throws unless the bytes are a result of encodeFolderLists.
FolderLists decodeFolderLists(std::span<const std::byte> bytes);

class FolderCache {
public:
  /// Loads what `cacheFolder` has on the tree at `root`. If it is empty, nothing is cached.
  FolderCache(const std::filesystem::path& cacheFolder, const std::filesystem::path& root);

  /// What readFolder would give for `folder`, a real path. It lives as long as the cache.
  const std::vector<FolderEntry>& entries(const std::filesystem::path& folder);

  /// Whether any list has come from an earlier run.
  bool wasUsed() const { return wasUsed_; }

  /// Keeps the lists that were asked for, if they are long enough to be worth it.
  void save() const;

private:
  std::filesystem::path file_;
  FolderLists earlier_;
  FolderLists current_;
  bool wasUsed_ = false;
  bool hasNews_ = false;
};

} // namespace tb::runtime
