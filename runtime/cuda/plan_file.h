#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tb::runtime::cuda {

/// For each problem, with its GPU and options, the id of the candidate that was chosen.
using Choices = std::map<std::string, std::string>;

/// A file that is absent or empty holds none. Throws if it holds anything but plans.
Choices readPlanFile(const std::filesystem::path& path);

/// Merges `choices` into the file, which is replaced atomically. Throws, and leaves the file as it
/// is, if that cannot be read or written.
void addToPlanFile(const std::filesystem::path& path, const Choices& choices);

/// The text of a plan file.
std::string formatPlans(const Choices& choices);
Choices parsePlans(std::string_view text);

} // namespace tb::runtime::cuda
