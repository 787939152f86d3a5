#include "runtime/report/profile_table.h"

#include "runtime/report/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

namespace tb::runtime {
namespace {

void add(ProfileRow& total, const ProfileRow& row) {
  total.calls += row.calls;
  total.seconds += row.seconds;
  total.flops += row.flops;
  total.bytes += row.bytes;
}

/// Merges the steps that run the same kernel for the same source line, the slowest first.
std::vector<ProfileRow> merge(std::span<const ProfileRow> steps) {
  std::vector<ProfileRow> rows;
  for (const ProfileRow& step : steps) {
    const auto same = std::ranges::find_if(rows, [&](const ProfileRow& row) {
      return row.name == step.name && row.location == step.location;
    });
    if (same == rows.end())
      rows.push_back(step);
    else
      add(*same, step);
  }
  std::ranges::sort(rows, std::greater<>(), &ProfileRow::seconds);
  return rows;
}

void appendTable(std::span<const ProfileRow> steps, std::vector<std::string>& lines) {
  const int64_t runs = steps.front().calls;
  ProfileRow total{.name = "total"};
  size_t nameColumns = std::string_view("kernel").size();
  for (const ProfileRow& step : steps) {
    add(total, step);
    nameColumns = std::max(nameColumns, step.name.size());
  }

  auto appendLine = [&](std::string_view figures, std::string_view name, std::string_view place) {
    lines.push_back(fmt::format("{}  {:{}}{}", figures, name,
                                place.empty() ? name.size() : nameColumns + 2, place));
  };
  auto appendRow = [&](const ProfileRow& row) {
    auto billionsPerSecond = [&](double amount) {
      return amount > 0 ? fmt::format("{:.1f}", amount / row.seconds / 1e9) : "-";
    };
    appendLine(fmt::format("{:10.3f} {:5.1f}% {:6} {:>8} {:>7}",
                           1e3 * row.seconds / static_cast<double>(runs),
                           100 * row.seconds / total.seconds, row.calls / runs,
                           billionsPerSecond(row.flops), billionsPerSecond(row.bytes)),
               row.name, row.location);
  };
  lines.push_back(fmt::format("profile of `{}`, the mean of {}:", steps.front().entry,
                              formatCount(runs, "step")));
  appendLine("   ms/step  share  calls  GFLOP/s    GB/s", "kernel", "location");
  std::ranges::for_each(merge(steps), appendRow);
  appendRow(total);
}

} // namespace

std::vector<std::string> formatProfile(std::span<const ProfileRow> rows) {
  std::map<std::string, std::vector<ProfileRow>> entries;
  for (const ProfileRow& row : rows)
    entries[row.entry].push_back(row);
  std::vector<std::string> lines;
  for (const auto& [entry, steps] : entries)
    appendTable(steps, lines);
  return lines;
}

} // namespace tb::runtime
