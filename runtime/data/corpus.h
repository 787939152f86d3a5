// Text that is already split into words by white space, with one sentence on each line.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace tb::runtime {

/// The words of a training text, and `<eos>`. They are numbered from the commonest, and those that
/// are as common in the order of their bytes.
class Vocabulary {
public:
  explicit Vocabulary(const std::filesystem::path& text);

  int64_t size() const { return std::ssize(ids_); }

  struct Encoding {
    std::vector<int32_t> ids;
    /// The words that are left out, because the vocabulary lacks them.
    int64_t unknown = 0;
  };

  /// Each line that is not blank ends in `<eos>`.
  Encoding encode(const std::filesystem::path& text) const;

private:
  std::unordered_map<std::string, int32_t> ids_;
};

} // namespace tb::runtime
