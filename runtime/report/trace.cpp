#include "runtime/report/trace.h"

#include "runtime/report/run_directory.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tb::runtime {
namespace {

// In the order of `Activity`. Each has a track, so that no two events of a track overlap.
constexpr std::array kTracks = {"compute", "communication", "input", "steps"};

Json detailsOf(const ProfileRow& row) {
  Json details = Json::object();
  for (const auto& [key, text] : {std::pair("entry", &row.entry), std::pair("layer", &row.layer),
                                  std::pair("location", &row.location)})
    if (!text->empty())
      details[key] = *text;
  for (const auto& [key, total] : {std::pair("flops", row.flops), std::pair("bytes", row.bytes)})
    if (total > 0)
      details[key] = std::llround(total / static_cast<double>(row.calls));
  return details;
}

} // namespace

std::string formatTrace(std::span<const ProfileRow> rows) {
  double origin = std::numeric_limits<double>::infinity();
  // The timeline ends where the first row's record does, so that it has no false gaps.
  double end = origin;
  for (const ProfileRow& row : rows) {
    origin = std::min(origin, row.traced.front().start);
    if (row.calls > std::ssize(row.traced))
      end = std::min(end, row.traced.back().start + row.traced.back().seconds);
  }
  // Whole microseconds, so that rounding cannot make an event end after the next begins.
  auto microseconds = [&](double time) { return static_cast<int64_t>(1e6 * (time - origin)); };

  Json events = Json::array();
  for (size_t track = 0; track < kTracks.size(); ++track)
    events.push_back({{"ph", "M"},
                      {"name", "thread_name"},
                      {"pid", 1},
                      {"tid", track + 1},
                      {"args", {{"name", kTracks[track]}}}});
  for (const ProfileRow& row : rows)
    for (const TimeSpan& call : row.traced)
      if (call.start < end)
        events.push_back(
            {{"ph", "X"},
             {"name", row.name},
             {"pid", 1},
             {"tid", static_cast<int>(row.activity) + 1},
             {"ts", microseconds(call.start)},
             {"dur", microseconds(call.start + call.seconds) - microseconds(call.start)},
             {"args", detailsOf(row)}});
  return toText({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}}) + "\n";
}

} // namespace tb::runtime
