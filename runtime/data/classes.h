#pragma once

#include "runtime/data/reader.h"

#include <map>

namespace tb::runtime {

inline constexpr std::string_view kClassListName = "synsets.txt";

struct ClassNumbering {
  /// The label of each class folder of the split.
  std::map<std::string, int32_t> labels;
  /// Where the numbers came from, for the log.
  std::string explanation;
};

/// Numbers the class folders of `split`, a folder of `request`'s data, as its training split's are
/// numbered: by the lines of a synsets.txt if one applies, and otherwise by sorted name.
/// Throws if a folder has no number or the model has too few classes.
ClassNumbering numberClasses(const std::filesystem::path& split, const DataRequest& request);

} // namespace tb::runtime
