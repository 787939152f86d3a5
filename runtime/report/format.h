#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tb::runtime {

/// "1.50 GiB"
std::string formatBytes(uint64_t bytes);

/// "2:05" or "1:02:05"
std::string formatDuration(double seconds);

/// "3.14", "31.4" or "3142": three digits at least, and no exponent.
std::string formatRate(double rate);

/// "1 rank" or "2 ranks"
std::string formatCount(int64_t count, std::string_view noun);

} // namespace tb::runtime
