// What the runtime knows of loss scaling. The arithmetic is the program's own.

#pragma once

#include "runtime/train/session.h"
#include "runtime/train/settings.h"

namespace tb::runtime {

/// Throws if the program scales its loss, and the settings for that cannot work.
void checkLossScale(const Artifact& artifact, std::span<const Setting> settings);

/// Gives a resumed run the scale that --loss-scale now asks for, if that has changed since
/// `before`.
void applyChangedLossScale(const Session& session, const Launch& before, const Launch& now);

/// Whether the last update may have been skipped for a scale that is too high and does not adapt.
bool suspectsFixedScale(const Session& session);

} // namespace tb::runtime
