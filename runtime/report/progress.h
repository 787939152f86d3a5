#pragma once

#include "runtime/report/log.h"

#include <chrono>
#include <optional>
#include <string>

namespace tb::runtime {

class Stopwatch {
public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Where a loop stands.
struct Status {
  /// Such as "epoch 2/10  step 51/400".
  std::string position;
  /// The part that is done, from 0 to 1.
  double fraction = 0;
  /// The part that was done when the loop started.
  double fractionAtStart = 0;
  std::optional<double> loss;
  double samplesPerSecond = 0;
};

/// Shows the progress of a loop: as a bar on a terminal, and as plain lines elsewhere and in the
/// log file.
class Progress {
public:
  explicit Progress(Log& log) : log_(log) {}

  /// Whether a few seconds have passed since the last line.
  bool lineIsDue() const;

  /// Redraws the bar if it is stale, and with `writeLine` writes a line too.
  void show(const Status& status, bool writeLine);

private:
  std::string figures(const Status& status) const;

  Log& log_;
  Stopwatch sinceStart_;
  Stopwatch sinceLine_;
  std::optional<Stopwatch> sinceBar_;
};

} // namespace tb::runtime
