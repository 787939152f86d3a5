#include "runtime/train/averages.h"

#include "runtime/support/error.h"

namespace tb::runtime {

bool keepsAverages(const Artifact& artifact) { return artifact.hasEntry("eval_ema"); }

Variable averageOf(const Artifact& artifact, const Variable& weight) {
  const Variable* average = artifact.findVariable("ema." + weight.name);
  return average != nullptr && average->role == schema::Role::Optimizer ? *average : weight;
}

void checkAverageDecay(const Artifact& artifact, std::span<const Setting> settings) {
  if (!keepsAverages(artifact))
    return;
  for (const Setting& setting : settings)
    for (const double value : setting.values)
      if (setting.variable.name == "ema_decay" && (value < 0 || value > 1))
        throw Error("--ema-decay must be from 0 to 1, but it is {}", value);
}

} // namespace tb::runtime
