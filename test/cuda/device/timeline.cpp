#include "test/cuda/device/timeline.h"

#include "test/cuda/device/call.h"

#include <xmmintrin.h>

#include <utility>

namespace tb::stand_in {
namespace {

constexpr double kLaunchMilliseconds = 0.002;
constexpr double kBytesPerMillisecond = 3e9;

/// A GPU keeps denormals, whatever the thread that happens to run its work has asked of the CPU.
class DefaultFloatMode {
public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatMode() { _mm_setcsr(saved_); }

private:
  unsigned saved_ = _mm_getcsr();
};

uint64_t totalBytes(const std::vector<Range>& ranges) {
  uint64_t bytes = 0;
  for (Range range : ranges)
    bytes += range.bytes;
  return bytes;
}

} // namespace

Lane Timeline::addLane() {
  endTimes_.push_back({0.0});
  return endTimes_.size() - 1;
}

void Timeline::submit(const Work& work, Lane lane, Clock& clock, Traffic* traffic) {
  clock.join(observed_);
  Stamp stamp{lane, submitted_[lane] + 1, std::make_shared<std::string>(work.name)};
  queue_.push_back({stamp, clock, work.kind, work.prepare(), traffic});
  submitted_.raise(lane, stamp.tick);
  clock.raise(lane, stamp.tick);
}

bool Timeline::run(Task& task) {
  Effects effects;
  try {
    DefaultFloatMode floatMode;
    if (!task.action(effects))
      return false;
    history_.record(task.stamp, task.after, effects);
  } catch (const Breach& breach) {
    printBreach(*task.stamp.name, breach);
    fault_ = breach.result;
    return false;
  }

  uint64_t bytes = totalBytes(effects.reads) + totalBytes(effects.writes);
  if (task.traffic && task.kind == WorkKind::Kernel) {
    task.traffic->distinctBytes += bytes;
    task.traffic->issuedBytes += effects.issuedBytes;
  }
  double duration = kLaunchMilliseconds + bytes / kBytesPerMillisecond + effects.milliseconds;
  endTimes_[task.stamp.lane].push_back(millisecondsAt(task.after) + duration);
  finished_.raise(task.stamp.lane, task.stamp.tick);
  return true;
}

bool Timeline::advance(const Clock& goal) {
  for (auto task = queue_.begin(); task != queue_.end() && fault_ == CUDA_SUCCESS;) {
    bool ran = task->precedes(goal) && finished_.covers(task->after) && run(*task);
    task = ran ? queue_.erase(task) : std::next(task);
  }
  return finished_.covers(goal);
}

bool Timeline::query(const Clock& goal) {
  bool isFirst = false;
  for (Task& task : queue_)
    if (task.precedes(goal) && !std::exchange(task.wasQueried, true))
      isFirst = true;
  if (isFirst || !advance(goal))
    return false;
  observed_.join(goal);
  return true;
}

// The goal is a copy because other threads may queue more while this one waits.
void Timeline::wait(Clock goal) { // NOLINT(performance-unnecessary-value-param)
  while (!advance(goal)) {
    if (fault_ != CUDA_SUCCESS)
      return;
    yieldLock();
  }
  observed_.join(goal);
}

void Timeline::advanceCollective() {
  auto task = std::ranges::find(queue_, WorkKind::Collective, &Task::kind);
  if (task == queue_.end())
    return;
  Clock goal = task->after;
  goal.raise(task->stamp.lane, task->stamp.tick);
  advance(goal);
}

double Timeline::millisecondsAt(const Clock& clock) const {
  double time = 0;
  for (Lane lane = 0; lane < clock.lanes(); ++lane)
    time = std::max(time, endTimes_[lane][clock[lane]]);
  return time;
}

void Timeline::throwFault() const {
  if (fault_ != CUDA_SUCCESS)
    throw Breach(fault_, "");
}

} // namespace tb::stand_in
