#include "runtime/train/training_plan.h"

#include "runtime/report/format.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <cmath>

namespace tb::runtime {
namespace {

/// Schedules need an epoch, and synthetic data has none of its own.
constexpr int64_t kSyntheticStepsPerEpoch = 1000;

TrainingPlan planRecipe(int64_t globalBatch, int64_t epochSamples, double epochs) {
  if (epochs <= 0 || epochs * static_cast<double>(epochSamples) >= static_cast<double>(kMaxCount))
    throw Error("--epochs must be above 0 and give fewer than 2^53 samples, but it is {}", epochs);
  const int64_t stepsPerEpoch = DataPosition().stepsLeft(globalBatch, epochSamples);
  return {globalBatch, epochSamples, stepsPerEpoch,
          std::max<int64_t>(1, std::llround(epochs * static_cast<double>(stepsPerEpoch)))};
}

void announceBenchmark(const Session& session) {
  const RunOptions& options = session.options;
  session.log.info("no --data: this is a {} on synthetic input, for {}",
                   options.verify ? "check" : "benchmark",
                   options.steps ? formatCount(*options.steps, "step")
                                 : fmt::format("about {} seconds", options.benchmarkSeconds));
}

void announceEpochs(const Session& session, const TrainingPlan& plan) {
  session.log.info("an epoch is {} of {} samples, and the recipe is {}",
                   formatCount(plan.stepsPerEpoch, "step"), plan.globalBatch,
                   formatCount(plan.recipeSteps, "step"));
  const int64_t rest = plan.epochSamples % plan.globalBatch;
  // A short update takes fewer batches, so only its last can be padded.
  if (const int64_t padding = (plan.globalBatch - rest) % session.batchOfAllRanks(); padding != 0)
    session.log.info("the last step of an epoch has {}, padded with {} that count for nothing; "
                     "none is dropped",
                     formatCount(rest, "sample"), padding);
}

void checkEnoughData(const Session& session, const Split& data) {
  const int64_t samples = data.dataset->size();
  const int64_t needed = session.batchOfAllRanks();
  // A longer epoch repeats the data, and a batch may then hold a sample twice.
  if (std::max(samples, epochSamples(session, &data)) < needed)
    throw Error("the training data has {}, too few for one step of {} ({} on each of {}); use "
                "fewer ranks, or compile with a smaller -D batch",
                formatCount(samples, "sample"), needed, data.spec.batch,
                formatCount(session.communicator.ranks(), "rank"));
}

} // namespace

int64_t epochSamples(const Session& session, const Split* data) {
  return session.options.loop.epochSize.value_or(
      data != nullptr ? data->spec.epochSamples.value_or(data->dataset->size())
                      : kSyntheticStepsPerEpoch * session.globalBatch());
}

TrainingPlan planTraining(const Session& session, const Split* data, double epochs,
                          const Counters& start) {
  TrainingPlan plan = planRecipe(session.globalBatch(), epochSamples(session, data), epochs);
  plan.steps = session.options.steps;
  if (data == nullptr) {
    announceBenchmark(session);
  } else {
    checkEnoughData(session, *data);
    if (const int64_t rows = data->dataset->rowsSideBySide(); plan.epochSamples % rows != 0)
      throw Error(
          "this data has {} rows that go on from one batch to the next, so an epoch must be "
          "a multiple of that, not {} samples; change --epoch-size",
          rows, plan.epochSamples);
    announceEpochs(session, plan);
    const int64_t end = start.steps + plan.recipeSteps - plan.stepAt(start.position);
    if (plan.steps > end)
      session.log.warn("the recipe ends before --steps {}; --epochs makes it longer", *plan.steps);
    plan.steps = std::min(plan.steps.value_or(end), end);
  }
  if (plan.steps && *plan.steps < start.steps)
    throw Error("the run in {} has taken {} already, and this command would end at step {}; raise "
                "--steps or --epochs, or choose another --out",
                session.options.out.string(), formatCount(start.steps, "step"), *plan.steps);
  return plan;
}

} // namespace tb::runtime
