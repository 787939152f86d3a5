#include "runtime/report/format.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace tb::runtime {

std::string formatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  constexpr double kStep = 1024;
  double amount = static_cast<double>(bytes) / kStep;
  size_t unit = 0;
  for (; amount >= kStep && unit + 1 < kUnits.size(); ++unit)
    amount /= kStep;
  return fmt::format("{} {}", formatRate(amount), kUnits[unit]);
}

std::string formatDuration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600)
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string formatRate(double rate) {
  if (rate < 10)
    return fmt::format("{:.2f}", rate);
  return fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0);
}

std::string formatCount(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace tb::runtime
