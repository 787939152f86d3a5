// What each fuzz target defines, and what harness.cpp gives it.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tb::fuzz {

/// Valid inputs to start from. The harness checks that `parse` accepts each.
std::vector<std::string> seeds();

/// Parses `input` and uses all of the result. It may throw a runtime::Error, and nothing else.
void parse(std::string_view input);

/// A folder of this process's own.
const std::filesystem::path& scratch();

/// Writes a file below `scratch`, making the folders on the way.
std::filesystem::path writeScratch(const std::filesystem::path& name, std::string_view contents);

std::string contentsOf(const std::filesystem::path& path);

} // namespace tb::fuzz
