#pragma once

#include "runtime/device/profile.h"

#include <span>
#include <string>
#include <vector>

namespace tb::runtime {

/// The lines of a table for each entry point that ran, with a row for each kernel and source
/// line, the slowest first. Calls and times are for one run of the entry point.
std::vector<std::string> formatKernelTables(std::span<const ProfileRow> rows);

/// The lines of three tables over all that ran within steps: by layer, by source line, and by
/// activity. Calls and times are for one step.
std::vector<std::string> formatStepTables(std::span<const ProfileRow> rows);

} // namespace tb::runtime
