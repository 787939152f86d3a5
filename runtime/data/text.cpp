#include "runtime/data/text.h"

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <algorithm>

#include <iconv.h>

namespace tb::runtime {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

std::string fromUtf16(std::string text, const std::filesystem::path& path) {
  std::string result(text.size() * 2, '\0');
  char* source = text.data();
  char* destination = result.data();
  size_t unread = text.size();
  size_t room = result.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &source, &unread, &destination, &room);
    iconv_close(converter);
  }
  if (unread != 0)
    throw Error("cannot read {} as UTF-16 text; save it as UTF-8", path.string());
  result.resize(result.size() - room);
  return result;
}

std::string readText(const std::filesystem::path& path, size_t maxBytes) {
  const std::vector<std::byte> bytes = readFile(path, maxBytes);
  std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    text = fromUtf16(std::move(text), path);
  if (text.starts_with(kUtf8Mark))
    text.erase(0, kUtf8Mark.size());
  if (text.find('\0') != std::string::npos)
    throw Error("{} is not a text file; save it as UTF-8", path.string());
  return text;
}

std::string withPlainSpaces(std::string_view text) {
  std::string result;
  for (size_t at = 0; (at = text.find(kNoBreakSpace)) != std::string_view::npos;) {
    result.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return result.append(text);
}

} // namespace

std::vector<std::string> readLines(const std::filesystem::path& path, TextLimits limits) {
  const std::string text = withPlainSpaces(readText(path, limits.bytes));
  std::vector<std::string> lines;
  for (size_t start = 0; start < text.size();) {
    if (lines.size() == limits.lines)
      throw Error("{} is over the limit of {} lines", path.string(), limits.lines);
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string toLower(std::string text) {
  for (char& letter : text)
    if (letter >= 'A' && letter <= 'Z')
      letter = static_cast<char>(letter - 'A' + 'a');
  return text;
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

} // namespace tb::runtime
