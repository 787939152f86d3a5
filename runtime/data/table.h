// Reads delimited text as people and spreadsheets save it.
//
//   Table table(path, {.columns = {{{"name"}}, {{"age", "years"}}}, .limits = kLimits});
//   while (table.next())
//     add(table.text(0), table.integer(1));

#pragma once

#include "runtime/data/text.h"

#include <cstdint>
#include <span>

namespace tb::runtime {

struct TableLayout {
  struct Column {
    /// What a header may call it; messages use the first. Only letters and digits count, in any
    /// case, so `userId` also stands for `User ID` and `user_id`.
    std::vector<std::string_view> names;
    bool isOptional = false;
  };

  std::vector<Column> columns;
  TextLimits limits;
  /// Whether these cells are data. With it a file needs no header, and then has the columns in the
  /// order above.
  bool (*isRow)(std::span<const std::string> cells) = nullptr;
};

/// The separator is a comma, a semicolon, a tab, `|`, `::` or spaces. Cells may be quoted, within
/// one line, and are trimmed. Titles above the header, filler lines and unknown columns are passed
/// over. Every error names the file and the line.
class Table {
public:
  /// Finds the header, or else the first row.
  Table(const std::filesystem::path& path, TableLayout layout);

  /// Moves to the next row, at first to the first. Returns false after the last.
  bool next();

  // A column is known by its place in the layout.

  bool has(size_t column) const { return places_[column] != kAbsent; }
  /// Empty where the file or the row lacks the column.
  std::string_view text(size_t column) const;
  /// Throws unless the cell is a whole number.
  int64_t integer(size_t column) const;

  /// The present row, as FILE:LINE.
  std::string where() const;
  /// Reports that the cell is not what it must be, such as "a whole number".
  [[noreturn]] void fail(size_t column, std::string_view expected) const;

private:
  static constexpr size_t kAbsent = SIZE_MAX;

  void findStart();
  bool takeAsHeader();
  /// A title that happens to name every column passes for the header until the real one follows.
  bool replacesHeader(std::string_view line);
  void takeAsFirstRow();

  TableLayout layout_;
  LineReader lines_;
  std::string_view separator_;
  /// For each column, its place among a row's cells.
  std::vector<size_t> places_;
  /// The most cells that a row may have.
  size_t width_ = 0;
  bool hasRows_ = false;
  std::vector<std::string> cells_;
  /// Whether `cells_` is a row that `next` has yet to give.
  bool isAhead_ = false;
};

/// A whole number, which a spreadsheet may have written as 12.0.
std::optional<int64_t> parseInteger(std::string_view text);

} // namespace tb::runtime
