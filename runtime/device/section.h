#pragma once

#include "runtime/device/device.h"

namespace tb::runtime {

/// Names what the host does while this lives, for the profile and for the device's own tools.
class Section {
public:
  static Section step(Device& device);
  static Section input(Device& device);

  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section();

private:
  Section(Device& device, const ProfileRow& label);

  Device& device_;
  const ProfileRow& label_;
  double start_ = profileClock();
};

} // namespace tb::runtime
