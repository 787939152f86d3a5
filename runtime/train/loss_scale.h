// What the runtime knows of loss scaling. The arithmetic is the program's own.

#pragma once

#include "runtime/train/session.h"
#include "runtime/train/settings.h"

namespace tb::runtime {

/// Throws if the program scales its loss, and the settings for that cannot work.
void checkLossScale(const Artifact& artifact, std::span<const Setting> settings);

/// Whether the last update may have been skipped for a scale that is too high and does not adapt.
bool suspectsFixedScale(const Session& session);

} // namespace tb::runtime
