#include "runtime/train/divergence.h"

#include "runtime/comm/addition.h"
#include "runtime/device/stepper.h"
#include "runtime/report/format.h"
#include "runtime/report/run_files.h"
#include "runtime/support/error.h"
#include "runtime/train/loss_scale.h"
#include "runtime/train/numbers.h"
#include "runtime/train/state.h"

#include <algorithm>

namespace tb::runtime {
namespace {

/// The lesser of two is the likelier cause.
struct Precedence {
  /// Minus infinity may be only a mask.
  enum Kind : uint8_t { Fault, MinusInfinity, Nothing } kind = Nothing;
  size_t batch = 0;
  /// What the batch starts from comes before what it computes.
  bool isResult = false;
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

/// Carries out a sum that the model reads, as synchronised batch norm does. Those in variables are
/// left out: they are large, and only the update reads them.
void sumTemporaries(const Session& session, const schema::AllReduceStart& start) {
  Device& device = session.device;
  for (const schema::Span* span : *start.spans()) {
    if (span->offset() < device.target().temporaries()->offset())
      continue;
    std::vector<std::byte> all = gatherAll(session.communicator, readBytes(device, *span));
    const std::span sums = std::span(all).first(span->bytes());
    for (size_t other = sums.size(); other < all.size(); other += sums.size())
      addElements(start.dtype(), sums, &all[other]);
    device.writeAt(span->offset(), sums);
  }
}

Suspect suspectVariables(const Session& session, size_t batch) {
  const std::vector<Variable> inputs = batchVariables(session.artifact, Purpose::Train);
  for (const Variable& variable : session.artifact.variables()) {
    const bool isInput = std::ranges::count(inputs, variable.index, &Variable::index) > 0;
    if (!isInput && (!variable.isWeight() || batch > 0))
      continue;
    if (const Flaw flaw = worstFlaw(variable.dtype, readBytes(session.device, variable));
        flaw != Flaw::None)
      return {{Precedence::Fault, batch, /*isResult=*/false, variable.index},
              fmt::format("{} in the {} {}", flawName(flaw),
                          variable.isWeight() ? "weight" : "input", variable.describe())};
  }
  return {};
}

/// A rank goes on to the end whatever it has found, since the others may need it for their sums.
Suspect findSuspect(const Session& session, Updater& replay) {
  Suspect suspect;
  const auto consider = [&](Suspect other) {
    if (other.precedence < suspect.precedence)
      suspect = std::move(other);
  };
  size_t batch = 0;
  replay.forEachBatch([&](std::string_view entry) {
    consider(suspectVariables(session, batch));
    Stepper stepper(session.device, entry, std::bind_front(sumTemporaries, std::cref(session)));
    while (const std::optional<LaunchResult> result = stepper.next()) {
      const schema::DType dtype = result->about->dtype();
      if (suspect.precedence.kind == Precedence::Fault || !isFloat(dtype))
        continue;
      if (const Flaw flaw = worstFlaw(dtype, readBytes(session.device, result->span));
          flaw != Flaw::None)
        consider({{flaw == Flaw::MinusInfinity ? Precedence::MinusInfinity : Precedence::Fault,
                   batch, /*isResult=*/true, result->step},
                  fmt::format("{} in {}", flawName(flaw), result->describe())});
    }
    ++batch;
  });
  if (session.options.accumulate > 1)
    suspect.text += fmt::format(", in batch {} of {}", suspect.precedence.batch + 1, batch);
  return suspect;
}

/// Says what became of the weights.
std::string saveLastGoodWeights(const Session& session, const RunDirectory& directory) {
  if (findNonFiniteParameter(session))
    return "; the weights are not finite, and were not saved";
  // Under the name of a result, they would keep the next attempt out of the directory.
  const std::filesystem::path path = directory.path() / kLastGoodWeightsFile;
  try {
    saveWeights(session, path);
  } catch (const Error& error) {
    return fmt::format("; the weights were not saved: {}", error.what());
  }
  return fmt::format("; the weights from before those steps are in {}", path.string());
}

} // namespace

std::string traceCause(const Session& session, Updater&& replay) {
  const Suspect mine = findSuspect(session, replay);
  const std::vector<Precedence> all = gatherOne(session.communicator, mine.precedence);
  const auto first = std::ranges::min_element(all);
  if (first->kind == Precedence::Nothing)
    return "each rank's tensors are finite, so it is their sum that overflows";
  const auto rank = static_cast<int>(first - all.begin());
  return fmt::format("it begins on rank {} with {}", rank,
                     shareText(session.communicator, mine.text, rank));
}

void failDiverged(const Session& session, Updater&& replay, int64_t step, int64_t skipped,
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
      step, formatCount(skipped, "step"), traceCause(session, std::move(replay)), saved, cure);
}

} // namespace tb::runtime
