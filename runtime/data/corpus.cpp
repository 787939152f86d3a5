#include "runtime/data/corpus.h"

#include "runtime/data/text.h"

#include <algorithm>

namespace tb::runtime {
namespace {

constexpr TextLimits kLimits{.bytes = size_t{2} << 30, .lines = size_t{1} << 28};
constexpr std::string_view kSpaces = " \t\v\f";

template <typename Visit>
void forEachWord(const std::filesystem::path& text, Visit visit) {
  LineReader lines(text, kLimits);
  std::string word;
  while (const std::optional<std::string_view> line = lines.next()) {
    size_t start = line->find_first_not_of(kSpaces);
    if (start == std::string_view::npos)
      continue;
    while (start != std::string_view::npos) {
      const size_t end = line->find_first_of(kSpaces, start);
      visit(word.assign(line->substr(start, end - start)));
      start = line->find_first_not_of(kSpaces, end);
    }
    visit(word.assign("<eos>"));
  }
}

} // namespace

Vocabulary::Vocabulary(const std::filesystem::path& text) {
  // The map holds each word's count until the words are in order.
  forEachWord(text, [&](const std::string& word) { ++ids_[word]; });
  std::vector<std::pair<const std::string, int32_t>*> words;
  words.reserve(ids_.size());
  for (auto& word : ids_)
    words.push_back(&word);
  std::ranges::sort(words, [](const auto* a, const auto* b) {
    return a->second != b->second ? a->second > b->second : a->first < b->first;
  });
  for (int32_t id = 0; auto* word : words)
    word->second = id++;
}

Vocabulary::Encoding Vocabulary::encode(const std::filesystem::path& text) const {
  Encoding encoding;
  forEachWord(text, [&](const std::string& word) {
    if (const auto found = ids_.find(word); found != ids_.end())
      encoding.ids.push_back(found->second);
    else
      ++encoding.unknown;
  });
  return encoding;
}

} // namespace tb::runtime
