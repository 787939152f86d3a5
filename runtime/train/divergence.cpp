#include "runtime/train/divergence.h"

#include "runtime/device/stepper.h"
#include "runtime/report/format.h"
#include "runtime/support/error.h"
#include "runtime/train/loss_scale.h"
#include "runtime/train/numbers.h"
#include "runtime/train/state.h"

#include <algorithm>

namespace tb::runtime {
namespace {

/// The lesser of two is the likelier cause.
struct Precedence {
  enum Kind : uint8_t { Variable, Result, MinusInfinity, Nothing } kind = Nothing;
  size_t position = 0;

  auto operator<=>(const Precedence&) const = default;
};

struct Suspect {
  Precedence precedence;
  std::string text;
};

std::string_view flawName(Flaw flaw) {
  if (flaw == Flaw::NotANumber)
    return "NaN";
  return flaw == Flaw::Infinity ? "inf" : "-inf";
}

Suspect findSuspect(const Session& session) {
  Device& device = session.device;
  for (const Variable& variable : session.artifact.variables()) {
    if (variable.role != schema::Role::Input && !variable.isWeight())
      continue;
    if (const Flaw flaw = worstFlaw(variable.dtype, readBytes(device, variable));
        flaw != Flaw::None)
      return {{Precedence::Variable, variable.index},
              fmt::format("{} in the {} {}", flawName(flaw),
                          variable.isWeight() ? "weight" : "input", variable.describe())};
  }

  Suspect suspect;
  Stepper stepper(device, "gradient");
  while (const std::optional<LaunchResult> result = stepper.next()) {
    if (!isFloat(result->about->dtype()))
      continue;
    const Flaw flaw = worstFlaw(result->about->dtype(), readBytes(device, *result->span));
    const auto text = [&] { return fmt::format("{} in {}", flawName(flaw), result->describe()); };
    if (flaw > Flaw::MinusInfinity)
      return {{Precedence::Result, result->step}, text()};
    if (flaw == Flaw::MinusInfinity && suspect.text.empty())
      suspect = {{Precedence::MinusInfinity, result->step}, text()};
  }
  return suspect;
}

std::string traceCause(const Session& session) {
  const Suspect mine = findSuspect(session);
  const std::vector<Precedence> all = gatherOne(session.communicator, mine.precedence);
  const auto first = std::ranges::min_element(all);
  if (first->kind == Precedence::Nothing)
    return "each rank's tensors are finite, so it is their sum that overflows";
  const auto rank = static_cast<int>(first - all.begin());
  return fmt::format("it begins on rank {} with {}", rank,
                     shareText(session.communicator, mine.text, rank));
}

/// Says what became of the weights.
std::string saveLastGoodWeights(const Session& session, const RunDirectory& directory) {
  for (const Variable& variable : session.artifact.variables())
    if (variable.isWeight() && !variable.frozen &&
        worstFlaw(variable.dtype, readBytes(session.device, variable)) != Flaw::None)
      return "; the weights are not finite, and were not saved";
  try {
    saveWeights(session, directory.weightsPath());
  } catch (const Error& error) {
    return fmt::format("; the weights were not saved: {}", error.what());
  }
  return fmt::format("; the weights from before those steps are in {}",
                     directory.weightsPath().string());
}

} // namespace

void failDiverged(const Session& session, int64_t step, int64_t skipped,
                  const RunDirectory* directory) {
  const std::string saved =
      shareText(session.communicator,
                directory != nullptr ? saveLastGoodWeights(session, *directory) : "", 0);
  const char* cure = suspectsFixedScale(session)
                         ? "the loss is finite, so lower --loss-scale, or let it adapt with "
                           "--loss-scale-interval 2000"
                         : "try a lower learning rate, and check the data and the starting weights";
  throw Error(
      "training has diverged: up to step {}, the gradients were not finite for {} in a row; "
      "{}{}; {}",
      step, formatCount(skipped, "step"), traceCause(session), saved, cure);
}

} // namespace tb::runtime
