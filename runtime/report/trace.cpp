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

/// Where a row's record of calls is full, later steps would show false gaps. So the timeline ends
/// with the step in which that first happens. Evaluations between steps may be cut short.
double endOfTimeline(std::span<const ProfileRow> rows) {
  const auto steps = std::ranges::find(rows, Activity::Step, &ProfileRow::activity);
  auto endOf = [](const TimeSpan& call) { return call.start + call.seconds; };
  double end = std::numeric_limits<double>::infinity();
  for (const ProfileRow& row : rows)
    if (row.calls > std::ssize(row.traced) && (steps == rows.end() || row.isWithinSteps))
      end = std::min(end, endOf(row.traced.back()));
  if (steps != rows.end())
    for (const TimeSpan& step : steps->traced)
      if (step.start < end)
        end = std::max(end, endOf(step));
  return end;
}

} // namespace

std::string formatTrace(std::span<const ProfileRow> rows) {
  double origin = std::numeric_limits<double>::infinity();
  for (const ProfileRow& row : rows)
    origin = std::min(origin, row.traced.front().start);
  const double end = endOfTimeline(rows);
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
