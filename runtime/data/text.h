#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tb::runtime {

struct TextLimits {
  size_t bytes;
  size_t lines;
};

/// The lines of a text file as UTF-8, however it was saved: with a byte-order mark, as UTF-16,
/// with any line ends, or with none after the last line. No-break spaces become plain ones.
/// Throws if the file is over the limits.
std::vector<std::string> readLines(const std::filesystem::path& path, TextLimits limits);

/// Removes white space from both ends.
std::string_view trim(std::string_view text);

/// Changes only ASCII letters.
std::string toLower(std::string text);

/// "1 image" or "2 images".
std::string counted(size_t count, std::string_view one, std::string_view many);

} // namespace tb::runtime
