#pragma once

#include "runtime/device/device.h"

#include <functional>
#include <optional>

namespace tb::runtime {

/// A tensor that a launch has written.
struct LaunchResult {
  const schema::Result* about;
  schema::Span span;
  const schema::Kernel* kernel;
  /// How many steps of the entry point ran before the launch.
  size_t step;

  /// Such as "a gradient of layer `conv1` (model.tb:12)".
  std::string describe() const;
};

/// Runs an entry point a launch at a time.
class Stepper {
public:
  using Sum = std::function<void(const schema::AllReduceStart&)>;

  /// The device's target must have the entry point. Its sums over the ranks are given to `sum`, and
  /// without that are left out. A gather brings only this rank's message.
  Stepper(Device& device, std::string_view entry, Sum sum = nullptr);

  /// Runs as far as the next result, which may be read or overwritten until the next call. Gives
  /// nothing once the entry point has ended.
  std::optional<LaunchResult> next();

  /// Runs the rest.
  void finish();

private:
  Device& device_;
  std::vector<Turn> turns_;
  Sum sum_;
  size_t nextStep_ = 0;
  const schema::Launch* launch_ = nullptr;
  /// How many of that launch's results `next` has yet to give.
  size_t remaining_ = 0;
};

} // namespace tb::runtime
