#include "runtime/data/ratings_file.h"

#include "runtime/data/folders.h"
#include "runtime/data/table.h"
#include "runtime/support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <unordered_map>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

/// The most preferred first.
constexpr auto kFileNames = std::to_array<std::string_view>(
    {"ratings.csv", "ratings.dat", "ratings.tsv", "ratings.txt", "rating.csv", "u.data"});

/// ml-32m has 836 MiB and 32 million lines.
constexpr TextLimits kLimits = {.bytes = size_t{8} << 30, .lines = 250'000'000};

enum Column : uint8_t { User, Item, Score, Time };

std::optional<fs::path> ratingsIn(const fs::path& folder) {
  for (const std::string_view name : kFileNames)
    for (const fs::directory_entry& entry : fs::directory_iterator(folder))
      if (toLower(entry.path().filename()) == name)
        return entry.path();
  return std::nullopt;
}

/// Seconds since 1970, from that number or from a date such as 2005-04-02 23:53:47.
std::optional<int64_t> parseTime(std::string_view text) {
  constexpr std::string_view kDate = "0000-00-00 00:00:00";
  const auto fits = [](char c, char form) {
    return form == '0' ? c >= '0' && c <= '9' : c == form || (form == ' ' && c == 'T');
  };
  if (!std::ranges::equal(text, kDate, fits))
    return parseInteger(text);
  const auto field = [&](size_t at, size_t digits = 2) {
    return static_cast<int>(parseInteger(text.substr(at, digits)).value());
  };
  using namespace std::chrono;
  const year_month_day date = year(field(0, 4)) / field(5) / field(8);
  if (!date.ok())
    return std::nullopt;
  return (sys_days(date) + hours(field(11)) + minutes(field(14)) + seconds(field(17)))
      .time_since_epoch()
      .count();
}

/// The value is not used, so it may have a decimal comma.
bool isScore(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return (c >= '+' && c <= '9' && c != '/') || c == 'e' || c == 'E';
  });
}

/// With no header to tell, a further cell may be the rest of a rating with a decimal comma.
bool isRow(std::span<const std::string> cells) {
  return cells.size() == Time + 1 && parseInteger(cells[User]) && parseInteger(cells[Item]) &&
         parseTime(cells[Time]);
}

/// Numbers ids, which are not negative, in the order in which they come.
class Numbering {
public:
  int32_t numberOf(int64_t id) {
    if (id < kDenseIds && id >= std::ssize(dense_))
      dense_.resize(id + 1);
    int32_t& ordinal = id < kDenseIds ? dense_[id] : sparse_[id];
    if (ordinal == 0) {
      ids_.push_back(id);
      ordinal = static_cast<int32_t>(ids_.size());
    }
    return ordinal - 1;
  }

  std::vector<int64_t> takeIds() { return std::move(ids_); }

private:
  /// Most files' ids are below this. Hashing them would take a quarter of the time to read one.
  static constexpr int64_t kDenseIds = 1 << 22;

  // By id, 1 more than its number, or 0.
  std::vector<int32_t> dense_;
  std::unordered_map<int64_t, int32_t> sparse_;
  std::vector<int64_t> ids_;
};

struct Row {
  int32_t user;
  int32_t item;
  int64_t time;
};

/// Also sets the ids.
std::vector<Row> readRows(const fs::path& file, Ratings& ratings) {
  Table table(file, {.columns = {{{"userId", "user"}},
                                 {{"movieId", "movie", "itemId", "item"}},
                                 {{"rating"}, /*isOptional=*/true},
                                 {{"timestamp", "time"}}},
                     .limits = kLimits,
                     .isRow = isRow});
  const auto idIn = [&](Column column) {
    const int64_t id = table.integer(column);
    if (id < 0)
      table.fail(column, "at least 0");
    return id;
  };
  Numbering users;
  Numbering items;
  std::vector<Row> rows;
  while (table.next()) {
    Row& row = rows.emplace_back();
    row.user = users.numberOf(idIn(User));
    row.item = items.numberOf(idIn(Item));
    if (table.has(Score) && !isScore(table.text(Score)))
      table.fail(Score, "a number");
    const std::optional<int64_t> time = parseTime(table.text(Time));
    if (!time)
      table.fail(Time, "whole seconds or a date like 2005-04-02 23:53:47");
    row.time = *time;
  }
  ratings.userIds = users.takeIds();
  ratings.itemIds = items.takeIds();
  return rows;
}

std::vector<int64_t> countByUser(const std::vector<Row>& rows, const Ratings& ratings) {
  std::vector<int64_t> counts(ratings.userIds.size());
  for (const Row& row : rows)
    ++counts[row.user];
  return counts;
}

/// Closes the gaps that dropped rows have left among the users or the items.
void renumber(std::vector<Row>& rows, int32_t Row::* field, std::vector<int64_t>& ids) {
  Numbering numbering;
  for (Row& row : rows)
    row.*field = numbering.numberOf(ids[row.*field]);
  ids = numbering.takeIds();
}

/// Sets all but the ids, and returns the number of repeats.
size_t splitByUser(const std::vector<Row>& rows, Ratings& ratings) {
  struct Rated {
    int32_t item;
    int32_t line;
    int64_t time;

    std::pair<int64_t, int32_t> when() const { return {time, line}; }
  };
  std::vector<int64_t> ends = countByUser(rows, ratings);
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), int64_t{0});
  std::vector<Rated> byUser(rows.size());
  for (int32_t line = 0; const Row& row : rows)
    byUser[ends[row.user]++] = {row.item, line++, row.time};

  ratings.items.reserve(rows.size());
  ratings.starts = {0};
  int64_t begin = 0;
  for (const int64_t end : ends) {
    std::span own = std::span(byUser).subspan(begin, end - begin);
    std::ranges::sort(own, {}, &Rated::item);
    size_t kept = 0;
    for (const Rated& rated : own) {
      if (kept == 0 || own[kept - 1].item != rated.item)
        own[kept++] = rated;
      else if (rated.when() < own[kept - 1].when())
        own[kept - 1] = rated;
    }
    own = own.first(kept);
    const int32_t latest = std::ranges::max(own, {}, &Rated::when).item;
    for (const Rated& rated : own)
      (rated.item == latest ? ratings.heldOut : ratings.items).push_back(rated.item);
    ratings.starts.push_back(std::ssize(ratings.items));
    begin = end;
  }
  return rows.size() - ratings.items.size() - ratings.heldOut.size();
}

} // namespace

fs::path findRatingsFile(const fs::path& path) {
  if (const std::string extension = toLower(path.extension()); !fs::is_directory(path)) {
    if (extension == ".zip" || extension == ".gz")
      throw Error("{} is an archive; unpack it, and give the folder", path.string());
    return path;
  }
  if (const std::optional<fs::path> file = ratingsIn(path))
    return *file;
  std::vector<std::string> files;
  for (const std::string& name : subfolderNames(path))
    if (const std::optional<fs::path> file = ratingsIn(path / name))
      files.push_back(*file);
  if (files.empty())
    throw Error("{} has no ratings.csv or ratings.dat; give the file's own path", path.string());
  if (files.size() > 1)
    throw Error("{} has several sets of ratings; give one of {}", path.string(),
                fmt::join(files, ", "));
  return files.front();
}

Ratings readRatings(const fs::path& file, int64_t minRatings, LeftOut& leftOut) {
  Ratings ratings;
  std::vector<Row> rows = readRows(file, ratings);
  if (rows.empty())
    throw Error("{} has a header, but no ratings", file.string());

  const std::vector<int64_t> counts = countByUser(rows, ratings);
  if (std::erase_if(rows, [&](const Row& row) { return counts[row.user] < minRatings; }) > 0) {
    renumber(rows, &Row::user, ratings.userIds);
    renumber(rows, &Row::item, ratings.itemIds);
  }
  if (rows.empty())
    throw Error("no user in {} has the {} ratings that the model's `min_ratings` asks for; the "
                "most are {}",
                file.string(), minRatings, std::ranges::max(counts));
  leftOut.users = counts.size() - ratings.userIds.size();
  leftOut.repeats = splitByUser(rows, ratings);
  return ratings;
}

} // namespace tb::runtime
