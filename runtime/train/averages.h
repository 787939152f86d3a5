// What the runtime knows of the weights' moving averages. The arithmetic is the program's own.

#pragma once

#include "runtime/train/settings.h"

namespace tb::runtime {

bool keepsAverages(const Artifact& artifact);

/// The variable that stands for `weight` in the averaged model: its average, or itself if training
/// never changes it.
Variable averageOf(const Artifact& artifact, const Variable& weight);

/// Throws if the program keeps averages, and their decay cannot work.
void checkAverageDecay(const Artifact& artifact, std::span<const Setting> settings);

} // namespace tb::runtime
