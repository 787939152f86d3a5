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
    : device_(device), turns_(turnsOf(*findEntry(device.target(), entry))), sum_(std::move(sum)) {}

std::optional<LaunchResult> Stepper::next() {
  while (remaining_ == 0) {
    if (nextStep_ == turns_.size())
      return std::nullopt;
    const Turn& turn = turns_[nextStep_++];
    const schema::Step& step = *turn.step;
    launch_ = step.action_as_Launch();
    if (launch_ != nullptr || step.action_as_Copy() != nullptr)
      device_.runStep(turn);
    else if (const auto* start = step.action_as_AllReduceStart(); start != nullptr && sum_)
      sum_(*start);
    if (launch_ != nullptr)
      remaining_ = flatbuffers::VectorLength(launch_->results());
  }
  const size_t fromEnd = remaining_--;
  return LaunchResult{launch_->results()->Get(launch_->results()->size() - fromEnd),
                      turns_[nextStep_ - 1].arguments()[launch_->arguments()->size() - fromEnd],
                      device_.target().kernels()->Get(launch_->kernel()), nextStep_ - 1};
}

void Stepper::finish() {
  while (next()) {
  }
}

} // namespace tb::runtime
