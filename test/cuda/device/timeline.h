#pragma once

#include "test/cuda/device/history.h"
#include "test/cuda/device/report.h"

#include <cuda.h>

#include <list>

namespace tb::stand_in {

/// A GPU's queued work. Nothing runs until the host waits, and then only what it waits for: the
/// laziest schedule that CUDA allows, and so the one that shows a missing wait.
class Timeline {
public:
  Lane addLane();

  /// Queues work after `clock`, and moves the clock past it. A kernel adds to `traffic`, if given.
  void submit(const Work& work, Lane lane, Clock& clock, Traffic* traffic = nullptr);

  /// Everything that was queued, and everything that the host has seen to finish.
  const Clock& submitted() const { return submitted_; }
  const Clock& observed() const { return observed_; }

  /// Whether the work before `goal` is done. The first query about any work says no.
  bool query(const Clock& goal);

  /// Blocks until the work before `goal` is done, or there is a fault.
  void wait(Clock goal);

  /// Runs the oldest queued collective if it can, without the host's learning of it.
  void advanceCollective();

  /// The simulated time at which the work before `clock` was done.
  double millisecondsAt(const Clock& clock) const;

  /// Fails if any work has failed. A fault lasts as long as the context.
  void throwFault() const;

private:
  struct Task {
    Stamp stamp;
    Clock after;
    WorkKind kind;
    Action action;
    Traffic* traffic;
    bool wasQueried = false;

    bool precedes(const Clock& clock) const { return stamp.tick <= clock[stamp.lane]; }
  };

  bool advance(const Clock& goal);
  bool run(Task& task);

  std::list<Task> queue_;
  Clock submitted_;
  Clock finished_;
  Clock observed_;
  /// By lane, then by tick.
  std::vector<std::vector<double>> endTimes_;
  History history_;
  CUresult fault_ = CUDA_SUCCESS;
};

} // namespace tb::stand_in
