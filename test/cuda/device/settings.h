// The TB_STANDIN_* variables. Each is read when it is used, so a test can change it.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tb::stand_in {

/// The value of TB_STANDIN_`name`, or nothing.
std::string setting(const char* name);
int64_t setting(const char* name, int64_t fallback);

/// The machine's numbers for the GPUs that this process sees, by ordinal.
std::vector<int> visibleGpus();

/// The compute capability, as 10 * major + minor.
int capability();

int driverVersion();

/// Throws a Refusal with `status` if the driver is too old for the libraries.
void refuseOldDriver(int status);

/// The last number of the planted fault, if the rest of it is `prefix`: 3 for "conv" and conv:3.
std::optional<int64_t> plantedFault(const std::string& prefix);

} // namespace tb::stand_in
