#pragma once

#include "runtime/device/profile.h"

#include <span>
#include <string>

namespace tb::runtime {

/// The traced calls as one timeline, in the JSON that Perfetto and chrome://tracing open.
std::string formatTrace(std::span<const ProfileRow> rows);

} // namespace tb::runtime
