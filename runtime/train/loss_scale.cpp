#include "runtime/train/loss_scale.h"

#include "runtime/support/error.h"

#include <cmath>

namespace tb::runtime {
namespace {

/// Far beyond any scale that is of use, yet the scale and its inverse stay normal numbers in f32.
constexpr double kLowestScale = 1e-6;
constexpr double kHighestScale = 1e12;

bool scalesLoss(const Artifact& artifact) {
  return artifact.findVariable("train.rescaled") != nullptr;
}

} // namespace

void checkLossScale(const Artifact& artifact, std::span<const Setting> settings) {
  if (!scalesLoss(artifact))
    return;
  for (const Setting& setting : settings) {
    const double value = setting.values.at(0);
    if (setting.variable.name == "loss_scale" && (value < kLowestScale || value > kHighestScale))
      throw Error("--loss-scale must be from {:g} to {:g}, but it is {:g}", kLowestScale,
                  kHighestScale, value);
    if (setting.variable.name == "loss_scale_interval" && value < 0)
      throw Error("--loss-scale-interval must be 0 or more, but it is {}", value);
  }
}

void applyChangedLossScale(const Session& session, const Launch& before, const Launch& now) {
  const std::string option = optionName("loss_scale");
  const auto old = before.settings.find(option);
  if (!scalesLoss(session.artifact) || old == before.settings.end() ||
      old->second == now.settings.at(option))
    return;
  const Artifact& artifact = session.artifact;
  writeNumbers(session.device, artifact.variable("loss_scale.value"),
               readNumbers(session.device, artifact.variable("loss_scale")));
  writeScalar<int64_t>(session.device, artifact.variable("loss_scale.good_updates"), 0);
}

bool suspectsFixedScale(const Session& session) {
  const auto valueOf = [&](std::string_view name) {
    return readNumbers(session.device, session.artifact.variable(name)).at(0);
  };
  return scalesLoss(session.artifact) && valueOf("loss_scale_interval") == 0 &&
         std::isfinite(valueOf("log.loss"));
}

} // namespace tb::runtime
