#include "runtime/report/run_files.h"

#include <fmt/format.h>

#include <charconv>

namespace tb::runtime {
namespace {

constexpr std::string_view kCheckpointPrefix = "step-";

} // namespace

std::string checkpointName(int64_t step) {
  return fmt::format("{}{:012}.safetensors", kCheckpointPrefix, step);
}

std::optional<int64_t> stepOfCheckpoint(std::string_view name) {
  int64_t step = 0;
  if (name.starts_with(kCheckpointPrefix))
    std::from_chars(name.data() + kCheckpointPrefix.size(), name.data() + name.size(), step);
  return checkpointName(step) == name ? std::optional(step) : std::nullopt;
}

} // namespace tb::runtime
