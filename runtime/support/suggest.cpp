#include "runtime/support/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace tb::runtime {
namespace {

/// The distance takes quadratic time, and nobody types a longer name.
constexpr size_t kMaxLetters = 256;

bool sameLetter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

/// Counts insertions, deletions, substitutions and swaps of neighbours. Case is free.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitution = sameLetter(a[i - 1], b[j - 1]) ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + substitution});
      if (i > 1 && j > 1 && sameLetter(a[i - 1], b[j - 2]) && sameLetter(a[i - 2], b[j - 1]))
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

} // namespace

std::optional<std::string> nearestName(std::string_view name,
                                       std::span<const std::string> candidates) {
  if (name.size() > kMaxLetters)
    return std::nullopt;
  // Past one edit in three letters, a suggestion is more often noise than help.
  size_t tooFar = (name.size() + 2) / 3 + 1;
  std::optional<std::string> nearest;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= name.size() + tooFar)
      continue;
    if (const size_t distance = editDistance(name, candidate); distance < tooFar) {
      tooFar = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string didYouMean(std::string_view name, std::span<const std::string> candidates) {
  const std::optional<std::string> nearest = nearestName(name, candidates);
  return nearest ? "; did you mean `" + *nearest + "`?" : "";
}

} // namespace tb::runtime
