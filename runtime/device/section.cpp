#include "runtime/device/section.h"

namespace tb::runtime {

Section Section::step(Device& device) {
  static const ProfileRow kLabel{.name = "step", .activity = Activity::Step};
  return {device, kLabel};
}

Section Section::input(Device& device) {
  static const ProfileRow kLabel{.name = "input", .activity = Activity::Input};
  return {device, kLabel};
}

Section::Section(Device& device, const ProfileRow& label) : device_(device), label_(label) {
  device.beginRange(label.name.c_str());
  device.isInStep_ |= label.activity == Activity::Step;
}

Section::~Section() {
  device_.isInStep_ &= label_.activity != Activity::Step;
  device_.endRange();
  if (device_.isProfiling())
    device_.record(label_, {start_, profileClock() - start_});
}

} // namespace tb::runtime
