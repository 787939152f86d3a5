#include "runtime/train/checkpointer.h"

#include "runtime/comm/watchdog.h"
#include "runtime/report/format.h"
#include "runtime/train/numbers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace tb::runtime {
namespace {

constexpr double kSecondsPerMinute = 60;

bool rootSays(Communicator& communicator, bool answer) {
  communicator.broadcast(std::as_writable_bytes(std::span(&answer, 1)));
  return answer;
}

/// Such a checkpoint would be of no use, and would push a good one out.
void checkParametersAreFinite(const Artifact& artifact, const NamedTensors& tensors) {
  for (const Variable& parameter : artifact.variables(schema::Role::Param))
    if (!parameter.frozen &&
        worstFlaw(parameter.dtype, tensors.at(parameter.name).bytes) != Flaw::None)
      throw Error("`{}` is not finite", parameter.name);
}

} // namespace

void checkCriterion(const Session& session, bool hasEvalData) {
  const std::optional<Criterion>& criterion = session.options.loop.keepBest;
  if (!criterion)
    return;
  if (session.options.out.empty())
    throw Error("--keep-best needs --out");
  if (!hasEvalData)
    throw Error("--keep-best needs evaluations, and this run has none");
  const std::vector<std::string> names = metricNames(session);
  if (std::ranges::count(names, criterion->metric) == 0)
    throw Error("--keep-best: the model has no metric `{}`; it has {}", criterion->metric,
                fmt::join(names, ", "));
}

Checkpointer::Checkpointer(const Session& session, const RunDirectory* directory, int64_t step,
                           std::optional<Best> best)
    : session_(session), options_(session.options.loop), directory_(directory),
      snapshot_(session.artifact, session.communicator), best_(std::move(best)) {
  if (step > 0)
    savedStep_ = step;
  if (directory == nullptr)
    return;
  folder_.emplace(directory->checkpointsPath(), session.log);
  folder_->prepare(step);
  std::error_code ignored;
  if (best_ && !std::filesystem::exists(folder_->pathOf(best_->step), ignored))
    best_.reset();
}

bool Checkpointer::isDue(const Counters& counters) {
  const Interval& interval = options_.saveEvery;
  const bool hasEnded = interval.unit == Interval::Unit::Minutes
                            ? rootSays(session_.communicator,
                                       sinceSave_.seconds() >= interval.count * kSecondsPerMinute)
                            : interval.endsAt(counters);
  // A run that may be diverging keeps the checkpoints from before.
  return hasEnded && counters.skippedInARow == 0;
}

void Checkpointer::save(const CheckpointRecord& record) {
  if (savedStep_ != record.counters.steps)
    start(record, std::nullopt);
}

void Checkpointer::saveIfBest(const CheckpointRecord& record, const Pass& evaluation) {
  const std::optional<Criterion>& criterion = options_.keepBest;
  if (!criterion)
    return;
  const auto metric = std::ranges::find(evaluation.metrics, criterion->metric,
                                        [](const auto& each) { return each.first; });
  const Best candidate{criterion->text(), metric->second, record.counters.steps};
  waitForWrite();
  const bool isBetter =
      !best_ || best_->criterion != candidate.criterion ||
      (criterion->prefersHigher ? candidate.value > best_->value : candidate.value < best_->value);
  if (rootSays(session_.communicator, isBetter && std::isfinite(candidate.value)))
    start(record, candidate);
}

void Checkpointer::finish() {
  waitForWrite();
  if (!failure_.empty())
    throw Error("the last checkpoint was not saved: {}", failure_);
}

void Checkpointer::start(CheckpointRecord record, const std::optional<Best>& newBest) {
  const Stopwatch stall;
  waitForWrite();
  snapshot_.take(session_.device);
  savedStep_ = record.counters.steps;
  sinceSave_ = {};
  if (!folder_)
    return;
  record.best = newBest ? newBest : best_;
  writing_ = std::async(std::launch::async, &Checkpointer::write, this, std::move(record),
                        stall.seconds());
}

void Checkpointer::write(const CheckpointRecord& record, double stallSeconds) {
  const Stopwatch stopwatch;
  const int64_t step = record.counters.steps;
  try {
    checkParametersAreFinite(session_.artifact, snapshot_.tensors());
    directory_->syncMetrics();
    folder_->add(snapshot_.tensors(), record, options_.keepLast);
  } catch (const Error& error) {
    failure_ = error.what();
    session_.log.warn("step {} has no checkpoint: {}", step, failure_);
    return;
  }
  failure_.clear();
  best_ = record.best;
  session_.log.info(
      "saved {}{} in {:.2f} s; training stalled for {:.4f} s", folder_->pathOf(step).string(),
      best_ && best_->step == step ? ", the best so far," : "", stopwatch.seconds(), stallSeconds);
}

void Checkpointer::waitForWrite() {
  if (!writing_.valid())
    return;
  const LongWork saving(session_.communicator.watchdog());
  writing_.get();
}

} // namespace tb::runtime
