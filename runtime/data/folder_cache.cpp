// A cache file is a checksum, then the format's name, then for each folder its path, its stamp and
// its entries. An entry is a letter for its kind, its name and a slash, which no name holds.

#include "runtime/data/folder_cache.h"

#include "runtime/data/index.h"
#include "runtime/support/digest.h"
#include "runtime/support/files.h"

#include <array>
#include <bit>
#include <ctime>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using Kind = FolderEntry::Kind;

constexpr std::string_view kFormat = "tb folder lists 1";
constexpr size_t kMaxFileBytes = size_t{4} << 30;
/// Fewer are listed in a moment anywhere.
constexpr size_t kMinEntries = 10'000;
/// A second change within one tick of the file system's clock would leave the stamp as it is.
constexpr int64_t kSettlingSeconds = 5;
/// These need not keep a folder's time: FUSE, which is how buckets are mounted, 9P, FAT and exFAT.
constexpr auto kUntrustedSystems =
    std::to_array<int64_t>({0x65735546, V9FS_MAGIC, MSDOS_SUPER_MAGIC, 0x2011BAB0});

std::vector<int64_t> stampOf(const fs::path& folder) {
  // Opening it makes NFS ask the server, where `stat` might answer from memory.
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0)
    return {};
  struct stat status{};
  struct statfs system{};
  const bool isKnown = ::fstat(descriptor, &status) == 0 && ::fstatfs(descriptor, &system) == 0;
  ::close(descriptor);
  if (!isKnown || std::ranges::count(kUntrustedSystems, system.f_type) > 0 ||
      status.st_mtim.tv_sec > std::time(nullptr) - kSettlingSeconds)
    return {};
  // Archivers and rsync set the time of modification back, but cannot set that of change.
  return {static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

std::vector<FolderEntry> decodeEntries(std::string_view text) {
  std::vector<FolderEntry> entries;
  while (!text.empty()) {
    const size_t end = text.find('/');
    const auto kind = static_cast<Kind>(text.front());
    if (end == std::string_view::npos || end < 2 ||
        (kind != Kind::File && kind != Kind::Folder && kind != Kind::Link))
      throw Error("an entry is malformed");
    entries.push_back({std::string(text.substr(1, end - 1)), kind});
    text.remove_prefix(end + 1);
  }
  return entries;
}

std::array<std::byte, sizeof(uint64_t)> checksumOf(std::span<const std::byte> bytes) {
  return std::bit_cast<std::array<std::byte, sizeof(uint64_t)>>(Digest().add(bytes).value());
}

FolderLists load(const fs::path& path) try {
  const std::vector<std::byte> file = readFile(path, kMaxFileBytes);
  const std::span lists = std::span(file).subspan(std::min(file.size(), sizeof(uint64_t)));
  if (!std::ranges::equal(checksumOf(lists), std::span(file).first(file.size() - lists.size())))
    return {};
  return decodeFolderLists(lists);
} catch (const Error&) {
  return {};
}

} // namespace

std::vector<FolderEntry> readFolder(const fs::path& folder) {
  std::vector<FolderEntry> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    Kind kind = Kind::Link;
    if (!entry.is_symlink())
      kind = entry.is_directory() ? Kind::Folder : Kind::File;
    entries.push_back({entry.path().filename(), kind});
  }
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::vector<std::byte> encodeFolderLists(const FolderLists& lists) {
  IndexWriter writer;
  writer.write(kFormat);
  for (const auto& [folder, list] : lists) {
    std::string text;
    for (const auto& [name, kind] : list.entries)
      text += static_cast<char>(kind) + name + '/';
    writer.write(folder);
    writer.write(list.stamp);
    writer.write(text);
  }
  return writer.take();
}

FolderLists decodeFolderLists(std::span<const std::byte> bytes) {
  IndexReader reader(bytes);
  if (reader.read() != kFormat)
    throw Error("the lists have another format");
  FolderLists lists;
  while (!reader.atEnd()) {
    FolderList& list = lists[reader.read()];
    list.stamp = reader.read<std::vector<int64_t>>();
    list.entries = decodeEntries(reader.read());
  }
  return lists;
}

FolderCache::FolderCache(const fs::path& cacheFolder, const fs::path& root) {
  if (cacheFolder.empty())
    return;
  file_ = cacheFolder / fmt::format("{:016x}", Digest().add(fs::canonical(root).native()).value());
  earlier_ = load(file_);
}

const std::vector<FolderEntry>& FolderCache::entries(const fs::path& folder) {
  const auto [place, isNew] = current_.try_emplace(folder);
  FolderList& list = place->second;
  if (!isNew)
    return list.entries;

  list.stamp = stampOf(folder);
  auto earlier = earlier_.extract(folder);
  if (earlier && !list.stamp.empty() && earlier.mapped().stamp == list.stamp) {
    list.entries = std::move(earlier.mapped().entries);
    wasUsed_ = true;
  } else {
    list.entries = readFolder(folder);
    hasNews_ = hasNews_ || !list.stamp.empty();
  }
  return list.entries;
}

void FolderCache::save() const {
  size_t entries = 0;
  for (const auto& [folder, list] : current_)
    entries += list.stamp.empty() ? 0 : list.entries.size();
  if (file_.empty() || !hasNews_ || entries < kMinEntries)
    return;
  std::error_code ignored;
  fs::create_directories(file_.parent_path(), ignored);
  const std::vector<std::byte> lists = encodeFolderLists(current_);
  try {
    AtomicFile file(file_);
    file.write(checksumOf(lists));
    file.write(lists);
    file.commit();
  } catch (const Error&) { // NOLINT(bugprone-empty-catch): the next run lists the folders again.
  }
}

} // namespace tb::runtime
