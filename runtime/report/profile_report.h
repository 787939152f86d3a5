#pragma once

#include "runtime/device/profile.h"
#include "runtime/report/run_directory.h"

#include <span>

namespace tb::runtime {

/// Prints the tables, and saves the trace if there is a `directory`.
void reportProfile(std::span<const ProfileRow> rows, Log& log, RunDirectory* directory);

} // namespace tb::runtime
