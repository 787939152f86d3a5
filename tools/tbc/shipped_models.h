#pragma once

#include <filesystem>

namespace tb::tbc {

/// `path`, unless it is a bare name that is no file here: that is looked up, with or without its
/// `.tb`, among the models that ship with tb, and a note says so.
std::filesystem::path findModel(const std::filesystem::path& path);

} // namespace tb::tbc
