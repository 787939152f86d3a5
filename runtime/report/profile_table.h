#pragma once

#include "runtime/device/device.h"

#include <span>
#include <string>
#include <vector>

namespace tb::runtime {

/// The lines of a table for each entry point that ran, with a row for each kernel and source
/// line, the slowest first. Calls and times are for one run of the entry point.
std::vector<std::string> formatProfile(std::span<const ProfileRow> rows);

} // namespace tb::runtime
