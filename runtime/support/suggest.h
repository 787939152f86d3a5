#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tb::runtime {

/// The candidate that `name` is most likely a misspelling of, if any is close.
std::optional<std::string> nearestName(std::string_view name,
                                       std::span<const std::string> candidates);

/// "; did you mean `NEAREST`?" to end a message with, or nothing if no candidate is close.
std::string didYouMean(std::string_view name, std::span<const std::string> candidates);

} // namespace tb::runtime
