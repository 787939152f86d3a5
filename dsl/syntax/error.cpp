#include "dsl/syntax/error.h"

#include "runtime/support/suggest.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Unicode.h"

namespace tb::dsl {
namespace {

/// How many characters of a long line are shown on each side of the caret.
constexpr unsigned kContext = 100;

std::string prefix(Span span) {
  if (!span)
    return "";
  const auto [line, column] = span.position();
  return fmt::format("{}:{}:{}: ", span.file->name(), line, column);
}

/// What to print for a character, and how many columns of a terminal that takes.
std::pair<std::string_view, int> glyphOf(std::string_view character) {
  if (character == "\t")
    return {"    ", 4};
  const int width = llvm::sys::unicode::columnWidthUTF8(character);
  return width < 0 ? std::pair<std::string_view, int>("?", 1) : std::pair(character, width);
}

std::string excerpt(Span span) {
  const auto [line, caret] = span.position();
  const char* end = span.file->text().data() + span.end;
  std::string shown;
  std::string marks;
  std::string_view rest = span.file->line(line);
  for (unsigned column = 1; !rest.empty() && column <= caret + kContext; ++column) {
    const std::string_view character = firstCharacter(rest);
    rest.remove_prefix(character.size());
    if (column + kContext < caret)
      continue;
    const auto [glyph, width] = glyphOf(character);
    shown += glyph;
    if (column < caret)
      marks.append(width, ' ');
    else if (character.data() < end)
      marks.append(width, '~');
  }
  const size_t first = std::min(marks.find('~'), marks.size());
  marks.replace(first, 1, "^");
  return fmt::format("{:>5} | {}\n{:>5} | {}\n", line, shown, "", marks);
}

} // namespace

Error&& Error::suggest(std::string_view name, const std::vector<std::string>& candidates) {
  // Any letter is one edit from any other.
  if (const auto nearest = runtime::nearestName(name, candidates); nearest && name.size() > 1)
    help_ = fmt::format("did you mean `{}`?", *nearest);
  return std::move(*this);
}

std::string Error::render() const {
  std::string text = fmt::format("{}error: {} [{}]\n", prefix(span_), message_, kind_);
  if (span_)
    text += excerpt(span_);
  for (const Note& note : notes_)
    text += fmt::format("{}note: {}\n", prefix(note.span), note.text);
  if (!help_.empty())
    text += fmt::format("help: {}\n", help_);
  return text;
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i)
    text += fmt::format("{}`{}`", i == 0 ? "" : i + 1 < names.size() ? ", " : " and ", names[i]);
  return text;
}

} // namespace tb::dsl
