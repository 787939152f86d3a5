#include "runtime/train/loop_options.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tb::runtime {
namespace {

using enum Interval::Unit;

/// There is no "s", which could mean seconds.
constexpr std::pair<std::string_view, Interval::Unit> kUnits[] = {
    {"steps", Steps},     {"step", Steps},     {"", Steps},   {"epochs", Epochs},
    {"epoch", Epochs},    {"ep", Epochs},      {"e", Epochs}, {"min", Minutes},
    {"minutes", Minutes}, {"minute", Minutes}, {"m", Minutes}};

} // namespace

Interval Interval::parse(std::string_view text) {
  if (text == "never")
    return {};
  double count = 0;
  const auto number = std::from_chars(text.data(), text.data() + text.size(), count);
  std::string_view word = text.substr(number.ptr - text.data());
  if (word.starts_with(' '))
    word.remove_prefix(1);
  const auto* unit = std::ranges::find(kUnits, word, [](const auto& each) { return each.first; });
  const bool isInRange = count > 0 && count < static_cast<double>(kMaxCount);
  if (unit == std::end(kUnits) || !isInRange ||
      (unit->second != Minutes && count != std::trunc(count)))
    throw Error("expected a number of steps, or the like of 2epochs, 15min or never, not `{}`",
                text);
  return {unit->second, count};
}

std::string Interval::text() const {
  if (unit == Never)
    return "never";
  const auto* name = std::ranges::find(kUnits, unit, [](const auto& each) { return each.second; });
  return fmt::format("{}{}", count, name->first);
}

bool Interval::endsAt(const Counters& counters) const {
  const auto whole = static_cast<int64_t>(count);
  if (unit == Steps)
    return counters.steps % whole == 0;
  return unit == Epochs && counters.position.offset == 0 && counters.position.epoch % whole == 0;
}

Criterion Criterion::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view direction = text.substr(0, colon);
  if (colon == std::string_view::npos || (direction != "max" && direction != "min"))
    throw Error("expected max:METRIC or min:METRIC, not `{}`", text);
  return {std::string(text.substr(colon + 1)), direction == "max"};
}

std::string Criterion::text() const {
  return fmt::format("{}:{}", prefersHigher ? "max" : "min", metric);
}

} // namespace tb::runtime
