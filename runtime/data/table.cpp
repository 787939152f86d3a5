#include "runtime/data/table.h"

#include "runtime/support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace tb::runtime {
namespace {

using Cells = std::vector<std::string>;

/// In the order in which they are tried.
constexpr std::array<std::string_view, 6> kSeparators = {"::", "\t", ";", ",", "|", " "};

/// How far down the header or the first row may be.
constexpr size_t kMaxTitleLines = 100;
constexpr size_t kMaxLineBytes = size_t{64} << 10;
constexpr size_t kShownBytes = 60;

void skipSpaces(std::string_view& text) {
  while (text.starts_with(' '))
    text.remove_prefix(1);
}

/// Moves a quoted cell from the start of `line` to `cell`. Returns false if it has no end.
bool takeQuoted(std::string_view& line, std::string& cell) {
  while (true) {
    const size_t close = line.find('"', 1);
    if (close == std::string_view::npos)
      return false;
    cell += line.substr(1, close - 1);
    line.remove_prefix(close + 1);
    if (!line.starts_with('"'))
      return true;
    cell += '"';
  }
}

/// Leaves out empty cells at the end. Returns false if a quote is not closed.
bool split(std::string_view line, std::string_view separator, Cells& cells) {
  cells.clear();
  for (skipSpaces(line); !line.empty(); skipSpaces(line)) {
    std::string& cell = cells.emplace_back();
    const bool isQuoted = line.starts_with('"');
    if (isQuoted && !takeQuoted(line, cell))
      return false;
    const size_t end = std::min(line.find(separator), line.size());
    cell += trim(line.substr(0, end));
    if (isQuoted)
      cell = std::string(trim(cell));
    line.remove_prefix(std::min(end + separator.size(), line.size()));
  }
  while (!cells.empty() && cells.back().empty())
    cells.pop_back();
  return true;
}

std::string lettersAndDigits(std::string_view name) {
  std::string result = toLower(std::string(name));
  std::erase_if(result, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return result;
}

std::vector<size_t> placesOf(const TableLayout::Column& column, const Cells& header) {
  std::vector<size_t> places;
  for (size_t place = 0; place < header.size(); ++place)
    if (std::ranges::count(column.names, lettersAndDigits(header[place]), lettersAndDigits) > 0)
      places.push_back(place);
  return places;
}

/// The names of the columns that `header` must have, and lacks.
std::vector<std::string_view> missingFrom(const Cells& header, const TableLayout& layout) {
  std::vector<std::string_view> names;
  for (const TableLayout::Column& column : layout.columns)
    if (!column.isOptional && placesOf(column, header).empty())
      names.push_back(column.names.front());
  return names;
}

std::string shown(std::string_view text) {
  return fmt::format("`{}{}`", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

/// A line above the table, as one separator splits it.
struct Title {
  size_t number;
  std::string_view line;
  std::string_view separator;
  size_t cells;
  std::vector<std::string_view> missing;
};

[[noreturn]] void failAsHeader(const std::filesystem::path& path, const Title& title) {
  throw Error("{}:{}: {} is not a row, nor a header with the {} `{}`", path.string(), title.number,
              shown(title.line), title.missing.size() == 1 ? "column" : "columns",
              fmt::join(title.missing, "`, `"));
}

} // namespace

Table::Table(const std::filesystem::path& path, TableLayout layout)
    : layout_(std::move(layout)), lines_(path, layout_.limits) {
  findStart();
}

void Table::findStart() {
  std::vector<Title> titles;
  std::vector<Title> comments;
  size_t tried = 0;
  while (const std::optional<std::string_view> line = lines_.next()) {
    if (trim(*line).empty())
      continue;
    if (tried++ == kMaxTitleLines)
      break;
    for (const std::string_view separator : kSeparators) {
      separator_ = separator;
      if (line->size() > kMaxLineBytes || !split(*line, separator, cells_))
        cells_.clear();
      if (takeAsHeader())
        return;
      if (isFiller(trim(*line))) {
        if (trim(*line).starts_with('#') && separator != " ")
          comments.push_back(
              {lines_.number(), *line, separator, cells_.size(), missingFrom(cells_, layout_)});
        continue;
      }
      if (layout_.isRow != nullptr && layout_.isRow(cells_)) {
        // What has cells too is a damaged row, or names columns that may be in another order.
        for (const Title& title : titles)
          if (title.separator == separator && title.cells > 1)
            failAsHeader(lines_.path(), title);
        for (const Title& comment : comments)
          if (comment.separator == separator && comment.cells == cells_.size())
            failAsHeader(lines_.path(), comment);
        return takeAsFirstRow();
      }
      titles.push_back(
          {lines_.number(), *line, separator, cells_.size(), missingFrom(cells_, layout_)});
    }
  }
  if (titles.empty())
    throw Error("{} is empty", lines_.path().string());
  failAsHeader(lines_.path(), *std::ranges::min_element(titles, {}, [](const Title& title) {
                 return title.missing.size();
               }));
}

bool Table::takeAsHeader() {
  if (!missingFrom(cells_, layout_).empty())
    return false;
  places_.clear();
  for (const TableLayout::Column& column : layout_.columns) {
    const std::vector<size_t> places = placesOf(column, cells_);
    if (places.size() > 1)
      throw Error("{}: columns {} and {} could both be `{}`; rename one", where(), places[0] + 1,
                  places[1] + 1, column.names.front());
    places_.push_back(places.empty() ? kAbsent : places.front());
  }
  width_ = cells_.size();
  return true;
}

bool Table::replacesHeader(std::string_view line) {
  const auto* found = std::ranges::find_if(kSeparators, [&](std::string_view separator) {
    return split(line, separator, cells_) && takeAsHeader();
  });
  if (found != kSeparators.end())
    separator_ = *found;
  return found != kSeparators.end();
}

void Table::takeAsFirstRow() {
  hasRows_ = true;
  for (size_t column = 0; column < layout_.columns.size(); ++column)
    places_.push_back(column);
  width_ = std::max(cells_.size(), places_.size());
  isAhead_ = true;
}

bool Table::next() {
  if (std::exchange(isAhead_, false))
    return true;
  while (const std::optional<std::string_view> line = lines_.next()) {
    if (isFiller(trim(*line)))
      continue;
    if (line->size() > kMaxLineBytes)
      throw Error("{}: the line is over the limit of {} KiB", where(), kMaxLineBytes >> 10);
    if (!hasRows_ && replacesHeader(*line))
      continue;
    hasRows_ = true;
    if (!split(*line, separator_, cells_))
      throw Error("{}: a quote is not closed in {}", where(), shown(*line));
    // A separator within a cell, as in an unquoted 1,234, would move the others.
    if (cells_.size() > width_)
      throw Error("{}: {} has {} cells, but the table has {}", where(), shown(*line), cells_.size(),
                  counted(width_, "column", "columns"));
    return true;
  }
  return false;
}

std::string_view Table::text(size_t column) const {
  return places_[column] < cells_.size() ? cells_[places_[column]] : std::string_view();
}

int64_t Table::integer(size_t column) const {
  if (const std::optional<int64_t> value = parseInteger(text(column)))
    return *value;
  fail(column, "a whole number");
}

std::string Table::where() const {
  return fmt::format("{}:{}", lines_.path().string(), lines_.number());
}

void Table::fail(size_t column, std::string_view expected) const {
  throw Error("{}: `{}` must be {}, but is {}", where(), layout_.columns[column].names.front(),
              expected, text(column).empty() ? "missing" : shown(text(column)));
}

std::optional<int64_t> parseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  // Three zeros might be a thousand.
  const std::string_view fraction = text.substr(rest - text.data());
  if (error == std::errc() && (fraction.empty() || fraction == ".0" || fraction == ".00"))
    return value;
  return std::nullopt;
}

} // namespace tb::runtime
