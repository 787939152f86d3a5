#include "runtime/report/profile_table.h"

#include "runtime/report/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

namespace tb::runtime {
namespace {

/// A deep model has hundreds.
constexpr size_t kListedLayers = 20;

using Lines = std::vector<std::string>;
using Rows = std::vector<ProfileRow>;

void add(ProfileRow& total, const ProfileRow& row) {
  total.calls += row.calls;
  total.seconds += row.seconds;
  total.flops += row.flops;
  total.bytes += row.bytes;
}

ProfileRow sumOf(std::span<const ProfileRow> rows, std::string name) {
  ProfileRow total{.name = std::move(name)};
  for (const ProfileRow& row : rows)
    add(total, row);
  return total;
}

/// The two columns of text in a table.
using Label = std::pair<std::string, std::string>;

/// Merges the rows that have the same label, the slowest first.
Rows merge(std::span<const ProfileRow> rows,
           const std::function<Label(const ProfileRow&)>& labelOf) {
  std::map<Label, ProfileRow> totals;
  for (const ProfileRow& row : rows)
    add(totals[labelOf(row)], row);
  Rows merged;
  for (auto& [label, total] : totals) {
    std::tie(total.name, total.location) = label;
    merged.push_back(std::move(total));
  }
  std::ranges::sort(merged, std::greater<>(), &ProfileRow::seconds);
  return merged;
}

void appendTable(const Label& headings, Rows rows, int64_t runs, Lines& lines) {
  rows.push_back(sumOf(rows, "total"));
  size_t nameColumns = headings.first.size();
  for (const ProfileRow& row : rows)
    nameColumns = std::max(nameColumns, row.name.size());

  auto appendLine = [&](std::string_view figures, std::string_view name, std::string_view place) {
    lines.push_back(fmt::format("{}  {:{}}{}", figures, name,
                                place.empty() ? name.size() : nameColumns + 2, place));
  };
  appendLine("   ms/step  share  calls  GFLOP/s    GB/s", headings.first, headings.second);
  for (const ProfileRow& row : rows) {
    auto billionsPerSecond = [&](double amount) {
      return amount > 0 ? fmt::format("{:.1f}", amount / row.seconds / 1e9) : "-";
    };
    appendLine(fmt::format("{:10.3f} {:5.1f}% {:6} {:>8} {:>7}",
                           1e3 * row.seconds / static_cast<double>(runs),
                           100 * row.seconds / rows.back().seconds, row.calls / runs,
                           billionsPerSecond(row.flops), billionsPerSecond(row.bytes)),
               row.name, row.location);
  }
}

Rows byLayer(std::span<const ProfileRow> kernels) {
  Rows rows = merge(kernels, [](const ProfileRow& row) {
    return row.layer.empty() ? Label("no layer", "") : Label(row.layer, row.location);
  });
  if (rows.size() > kListedLayers + 1) {
    const std::span rest = std::span(rows).subspan(kListedLayers);
    rest.front() = sumOf(rest, fmt::format("{} more", rest.size()));
    rows.resize(kListedLayers + 1);
  }
  return rows;
}

Rows byActivity(std::span<const ProfileRow> rows, double stepSeconds) {
  // In the order of `Activity`.
  Rows totals = {{.name = "compute"}, {.name = "exposed communication"}, {.name = "input wait"}};
  for (const ProfileRow& row : rows)
    add(totals.at(static_cast<size_t>(row.activity)), row);
  const double rest = stepSeconds - sumOf(totals, "").seconds;
  totals.push_back({.name = "other", .seconds = std::max(rest, 0.0)});
  return totals;
}

} // namespace

Lines formatKernelTables(std::span<const ProfileRow> rows) {
  std::map<std::string, Rows> entries;
  for (const ProfileRow& row : rows)
    if (!row.entry.empty())
      entries[row.entry].push_back(row);
  Lines lines;
  for (const auto& [entry, steps] : entries) {
    const int64_t runs = steps.front().calls;
    lines.push_back(
        fmt::format("profile of `{}`, the mean of {}:", entry, formatCount(runs, "step")));
    appendTable({"kernel", "location"},
                merge(steps, [](const ProfileRow& row) { return Label(row.name, row.location); }),
                runs, lines);
  }
  return lines;
}

Lines formatStepTables(std::span<const ProfileRow> rows) {
  const auto step = std::ranges::find(rows, Activity::Step, &ProfileRow::activity);
  if (step == rows.end())
    return {};
  Rows within;
  std::ranges::copy_if(rows, std::back_inserter(within), &ProfileRow::isWithinSteps);
  Rows kernels = within;
  std::erase_if(kernels, [](const ProfileRow& row) { return row.activity != Activity::Compute; });

  Lines lines;
  auto append = [&](std::string_view by, const Label& headings, Rows table) {
    lines.push_back(
        fmt::format("time by {}, the mean of {}:", by, formatCount(step->calls, "step")));
    appendTable(headings, std::move(table), step->calls, lines);
  };
  append("layer", {"layer", "location"}, byLayer(kernels));
  append("line", {"location", ""}, merge(kernels, [](const ProfileRow& row) {
           return Label(row.location.empty() ? "no line" : row.location, "");
         }));
  append("activity", {"activity", ""}, byActivity(within, step->seconds));
  return lines;
}

} // namespace tb::runtime
