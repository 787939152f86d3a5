#include "runtime/device/stepper.h"

#include "runtime/artifact/artifact.h"

#include <fmt/format.h>

namespace tb::runtime {

std::string LaunchResult::describe() const {
  const std::string layer = flatbuffers::GetString(about->layer());
  const std::string location = flatbuffers::GetString(about->location());
  const std::string_view role = about->backward() ? "a gradient" : "a result";
  if (layer.empty())
    return fmt::format("{} of {}", role, location.empty() ? "a kernel with no line" : location);
  return fmt::format("{} of layer `{}`{}", role, layer,
                     location.empty() ? "" : fmt::format(" ({})", location));
}

Stepper::Stepper(Device& device, std::string_view entry, Sum sum)
    : device_(device), entry_(*findEntry(device.target(), entry)), sum_(std::move(sum)) {}

std::optional<LaunchResult> Stepper::next() {
  while (remaining_ == 0) {
    if (nextStep_ == entry_.steps()->size())
      return std::nullopt;
    const schema::Step& step = *entry_.steps()->Get(nextStep_++);
    launch_ = step.action_as_Launch();
    if (launch_ != nullptr || step.action_as_Copy() != nullptr)
      device_.runStep(step);
    else if (const auto* start = step.action_as_AllReduceStart(); start != nullptr && sum_)
      sum_(*start);
    if (launch_ != nullptr)
      remaining_ = flatbuffers::VectorLength(launch_->results());
  }
  const size_t fromEnd = remaining_--;
  return LaunchResult{launch_->results()->Get(launch_->results()->size() - fromEnd),
                      launch_->arguments()->Get(launch_->arguments()->size() - fromEnd),
                      nextStep_ - 1};
}

void Stepper::finish() {
  while (next()) {
  }
}

} // namespace tb::runtime
