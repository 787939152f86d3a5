#include "runtime/train/training.h"

#include "runtime/comm/watchdog.h"
#include "runtime/report/format.h"
#include "runtime/report/progress.h"
#include "runtime/support/error.h"
#include "runtime/train/divergence.h"
#include "runtime/train/feeder.h"
#include "runtime/train/state.h"
#include "runtime/train/throughput.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace tb::runtime {
namespace {

/// Schedules need an epoch, and synthetic data has none of its own.
constexpr int64_t kSyntheticStepsPerEpoch = 1000;

constexpr double kMaxSteps = 0x1p53;

int64_t recipeSteps(double epochs, int64_t stepsPerEpoch) {
  const double steps = epochs * static_cast<double>(stepsPerEpoch);
  if (steps <= 0 || steps >= kMaxSteps)
    throw Error("--epochs must be above 0 and give fewer than 2^53 steps, but it is {}", epochs);
  return std::max<int64_t>(1, std::llround(steps));
}

TrainingPlan planBenchmark(const Session& session, double epochs) {
  const RunOptions& options = session.options;
  session.log.info("no --data: this is a {} on synthetic input, for {}",
                   options.verify ? "check" : "benchmark",
                   options.steps ? formatCount(*options.steps, "step")
                                 : fmt::format("about {} seconds", options.benchmarkSeconds));
  return {kSyntheticStepsPerEpoch, recipeSteps(epochs, kSyntheticStepsPerEpoch), options.steps};
}

/// What one update gave.
struct Update {
  bool applied;
  double loss;
  double seconds;
};

class Trainer {
public:
  Trainer(const Session& session, const TrainingPlan& plan, const Split* data,
          const Split* evalData, RunDirectory* directory)
      : session_(session), options_(session.options), plan_(plan), data_(data), evalData_(evalData),
        directory_(directory), applied_(session.artifact.variable("train.applied")),
        rescaled_(session.artifact.findVariable("train.rescaled")),
        loss_(session.artifact.variable("log.loss")), logged_(session.outputs("log.")),
        progress_(session.log) {
    if (data != nullptr)
      feeder_.emplace(session, *data, plan.steps.value_or(plan.recipeSteps));
    else
      session.feedSynthetic();
  }

  TrainingResult run() {
    for (bool last = plan_.steps == 0; !last;) {
      const Update update = step();
      last = isLast(update);
      showProgress(update, last);
      checkHealth(update, last);
      const bool evaluated = last ? conclude() : evaluateIfEpochEnds();
      if (directory_ != nullptr && (isLogged(last) || evaluated || !update.applied))
        directory_->appendMetrics(metrics(update, evaluated));
    }
    if (result_.steps == 0)
      conclude();
    result_.samplesPerSecond = throughput_.samplesPerSecond();
    return result_;
  }

private:
  Update step() {
    Device& device = session_.device;
    session_.communicator.watchdog().setStep(result_.steps + 1);
    // As with the throughput, the first step is left out once there is a second.
    if (options_.profile && result_.steps <= 1)
      device.startProfile();
    const Stopwatch stopwatch;
    const uint64_t sentBefore = bytesSent();
    // Only a benchmark can outlast the recipe, which then starts over.
    session_.setContext("run.step", result_.steps % plan_.recipeSteps);
    if (feeder_)
      feeder_->feed();
    device.run("gradient");
    device.run("update");
    if (feeder_)
      feeder_->lookAhead();
    const Update update{.applied = readScalar<uint8_t>(device, applied_) != 0,
                        .loss = readScalar<double>(device, loss_),
                        .seconds = stopwatch.seconds()};

    const int64_t samples =
        data_ != nullptr ? session_.samplesInStep(*data_, result_.steps) : session_.globalBatch();
    throughput_.addStep(samples, update.seconds);
    result_.samples += samples;
    result_.bytesSentPerStep = bytesSent() - sentBefore;
    if (update.applied)
      result_.loss = update.loss;
    ++result_.steps;
    return update;
  }

  uint64_t bytesSent() const {
    return session_.communicator.bytesSent() + session_.device.bytesSent();
  }

  bool isLast(const Update& update) const {
    if (plan_.steps)
      return result_.steps == *plan_.steps;
    // Stop at the step that ends nearest to the time. Clocks differ, so rank 0's decides.
    bool last = sinceStart_.seconds() + update.seconds / 2 >= options_.benchmarkSeconds;
    session_.communicator.broadcast(std::as_writable_bytes(std::span(&last, 1)));
    return last;
  }

  void checkHealth(const Update& update, bool last) {
    if (options_.checkReplicas)
      checkReplicas(session_, result_.steps);
    if (update.applied) {
      skippedInARow_ = 0;
      return;
    }
    ++result_.skippedSteps;
    // A loss scale finds its level by overflowing. It has a floor, so this cannot go on for ever.
    if (rescaled_ != nullptr && readScalar<uint8_t>(session_.device, *rescaled_) != 0) {
      session_.log.record(
          fmt::format("step {} was skipped, and the loss scale lowered", result_.steps));
      return;
    }
    ++skippedInARow_;
    if (skippedInARow_ > options_.maxSkippedSteps || (last && 2 * skippedInARow_ > result_.steps))
      failDiverged(session_, result_.steps, skippedInARow_, directory_);
    if (skippedInARow_ == 1)
      session_.log.warn("step {} was skipped: its gradients were not finite", result_.steps);
  }

  bool isLogged(bool last) const {
    return last || result_.steps % options_.logEvery.value_or(1) == 0;
  }

  void showProgress(const Update& update, bool last) {
    const bool lineIsDue =
        options_.logEvery ? isLogged(last) : result_.steps == 1 || last || progress_.lineIsDue();
    progress_.show(status(update), lineIsDue);
  }

  // These three return whether there was an evaluation.

  bool conclude() {
    checkWeightsAreFinite(session_);
    if (result_.steps > 0 && result_.skippedSteps == result_.steps)
      session_.log.warn("no update was applied: the loss scale was still too high at step {}",
                        result_.steps);
    // Saved first, so that a bad sample in the evaluation data does not cost the weights.
    if (directory_ != nullptr)
      saveWeights(session_, directory_->weightsPath());
    return runEvaluation();
  }

  bool evaluateIfEpochEnds() { return result_.steps % plan_.stepsPerEpoch == 0 && runEvaluation(); }

  bool runEvaluation() {
    if (evalData_ == nullptr)
      return false;
    const Pass& pass = result_.evaluation.emplace(evaluate(session_, *evalData_));
    session_.log.info("eval after {}: {}",
                      result_.steps > 0 && result_.steps % plan_.stepsPerEpoch == 0
                          ? fmt::format("epoch {}", epochOf(result_.steps))
                          : fmt::format("step {}", result_.steps),
                      pass.toText());
    return true;
  }

  /// Steps and epochs count from 1 here.
  int64_t epochOf(int64_t step) const { return (step - 1) / plan_.stepsPerEpoch + 1; }

  Status status(const Update& update) const {
    Status status{.position = fmt::format("step {}", result_.steps),
                  .fraction = sinceStart_.seconds() / options_.benchmarkSeconds,
                  .loss = update.loss,
                  .samplesPerSecond = throughput_.samplesPerSecond()};
    if (plan_.steps) {
      status.position += fmt::format("/{}", *plan_.steps);
      status.fraction = static_cast<double>(result_.steps) / static_cast<double>(*plan_.steps);
    }
    if (data_ != nullptr)
      status.position = fmt::format("epoch {}  {}", epochOf(result_.steps), status.position);
    return status;
  }

  Json metrics(const Update& update, bool evaluated) const {
    Json json = {{"step", result_.steps}};
    if (data_ != nullptr)
      json["epoch"] = epochOf(result_.steps);
    for (const NamedOutput& output : logged_)
      json.emplace(output.name, readScalar<double>(session_.device, output.variable));
    json["samples_per_sec"] = throughput_.samplesPerSecond();
    if (!update.applied)
      json["skipped"] = true;
    if (evaluated && result_.evaluation)
      json["eval"] = result_.evaluation->toJson();
    return json;
  }

  const Session& session_;
  const RunOptions& options_;
  const TrainingPlan& plan_;
  const Split* data_;
  const Split* evalData_;
  RunDirectory* directory_;
  const Variable& applied_;
  /// Null unless the loss is scaled.
  const Variable* rescaled_;
  const Variable& loss_;
  std::vector<NamedOutput> logged_;

  /// Absent from a benchmark, whose one batch stays in place.
  std::optional<Feeder> feeder_;

  Stopwatch sinceStart_;
  Progress progress_;
  Throughput throughput_;
  int64_t skippedInARow_ = 0;
  TrainingResult result_;
};

} // namespace

TrainingPlan planTraining(const Session& session, const Split* data, double epochs) {
  if (data == nullptr)
    return planBenchmark(session, epochs);

  const int64_t samples = data->dataset->size();
  const int64_t globalBatch = session.globalBatch();
  if (samples < globalBatch)
    throw Error("the training data has {}, too few for one step of {} ({} on each of {}); use "
                "fewer ranks, or compile with a smaller -D batch",
                formatCount(samples, "sample"), globalBatch, data->spec.batch,
                formatCount(session.communicator.ranks(), "rank"));

  const int64_t stepsPerEpoch = session.stepsPerEpoch(*data);
  const int64_t recipe = recipeSteps(epochs, stepsPerEpoch);
  const int64_t steps = session.options.steps.value_or(recipe);
  session.log.info("an epoch is {} of {} samples, and the recipe is {}",
                   formatCount(stepsPerEpoch, "step"), globalBatch, formatCount(recipe, "step"));
  if (const int64_t rest = samples % globalBatch; rest != 0)
    session.log.info("the last step of an epoch has {}, padded with {} that count for nothing; "
                     "none is dropped",
                     formatCount(rest, "sample"), globalBatch - rest);
  if (steps > recipe)
    session.log.warn("the recipe ends before --steps {}; --epochs makes it longer", steps);
  return {stepsPerEpoch, recipe, std::min(steps, recipe)};
}

TrainingResult train(const Session& session, const TrainingPlan& plan, const Split* data,
                     const Split* evalData, RunDirectory* directory) {
  return Trainer(session, plan, data, evalData, directory).run();
}

} // namespace tb::runtime
