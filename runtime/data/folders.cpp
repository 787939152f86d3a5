#include "runtime/data/folders.h"

#include "runtime/data/decode.h"
#include "runtime/data/text.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <algorithm>
#include <array>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using Names = std::span<const std::string_view>;

constexpr auto kTrainingNames = std::to_array<std::string_view>({"train", "training"});
/// The most preferred first.
constexpr auto kHeldOutNames =
    std::to_array<std::string_view>({"val", "validation", "valid", "test", "testing"});
constexpr auto kClutter = std::to_array<std::string_view>(
    {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "lost+found"});
constexpr auto kImageExtensions = std::to_array<std::string_view>({".jpeg", ".jpg", ".png"});

bool isOneOf(const std::string& name, Names names) {
  return std::ranges::find(names, toLower(name)) != names.end();
}

struct Entry {
  std::string name;
  bool isFolder;

  bool operator<(const Entry& other) const { return name < other.name; }
};

/// A broken link is an error: passing over a lost class would renumber the classes after it.
std::vector<Entry> sortedEntries(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    if (name.starts_with('.') || isOneOf(name, kClutter))
      continue;
    if (entry.is_symlink() && !entry.exists())
      throw Error("{} is a link to {}, which does not exist", entry.path().string(),
                  fs::read_symlink(entry).string());
    entries.push_back({std::move(name), entry.is_directory()});
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// The names of the folders in `path` that are named like splits.
std::vector<std::string> splitNames(const fs::path& path) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    if (isSplitName(entry.path().filename()) && !entry.is_regular_file())
      names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

/// A data set of vehicles has a class called `train`. A split differs in that it holds folders, or
/// has only other splits beside it.
bool areSplits(const fs::path& path, const std::vector<std::string>& names) {
  const auto holdsFolders = [&](const std::string& name) {
    return !subfolderNames(path / name).empty();
  };
  return !names.empty() &&
         (std::ranges::any_of(names, holdsFolders) || subfolderNames(path) == names);
}

/// `ancestors` are the real paths of the folders being walked; a link to one would never end.
void walk(const fs::path& folder, const std::string& prefix, std::vector<fs::path>& ancestors,
          ImageListing& listing) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::find(ancestors, real) != ancestors.end())
    return;
  ancestors.push_back(real);
  for (const auto& [name, isFolder] : sortedEntries(folder)) {
    if (isFolder)
      walk(folder / name, prefix + name + '/', ancestors, listing);
    else
      (isImageFile(folder / name) ? listing.images : listing.others).push_back(prefix + name);
  }
  ancestors.pop_back();
}

} // namespace

std::vector<std::string> subfolderNames(const fs::path& folder) {
  std::vector<std::string> names;
  for (Entry& entry : sortedEntries(folder))
    if (entry.isFolder)
      names.push_back(std::move(entry.name));
  return names;
}

bool isSplitName(const std::string& name) {
  return isOneOf(name, kTrainingNames) || isOneOf(name, kHeldOutNames);
}

std::optional<fs::path> findSplit(const fs::path& path, Purpose purpose) {
  const std::vector<std::string> names = splitNames(path);
  if (!areSplits(path, names))
    return purpose == Purpose::Validate ? std::nullopt : std::optional(path);

  for (const std::string_view wanted :
       purpose == Purpose::Train ? Names(kTrainingNames) : Names(kHeldOutNames)) {
    const auto found = std::ranges::find(names, wanted, toLower);
    if (found == names.end())
      continue;
    // Competitions publish their test images without labels.
    if (purpose == Purpose::Validate && wanted.starts_with("test") &&
        subfolderNames(path / *found).empty())
      continue;
    return path / *found;
  }
  return std::nullopt;
}

ImageListing listImages(const fs::path& folder) {
  ImageListing listing;
  std::vector<fs::path> ancestors;
  walk(folder, "", ancestors, listing);
  return listing;
}

bool isImageFile(const fs::path& file) {
  return isOneOf(file.extension(), kImageExtensions) ||
         (fs::is_regular_file(file) && looksLikeImage(MappedFile(file).bytes()));
}

} // namespace tb::runtime
