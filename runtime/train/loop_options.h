#pragma once

#include "runtime/checkpoint/record.h"

#include <set>

namespace tb::runtime {

/// How often training does something.
struct Interval {
  enum class Unit : uint8_t { Never, Steps, Epochs, Minutes };
  Unit unit = Unit::Never;
  /// Whole, unless it counts minutes.
  double count = 0;

  /// Takes "500" or "500steps", "2epochs", "15min", or "never".
  static Interval parse(std::string_view text);
  std::string text() const;

  /// Whether one ends with the last of the counted steps. Minutes are for the caller to time.
  bool endsAt(const Counters& counters) const;
};

/// Which evaluation is the best.
struct Criterion {
  std::string metric;
  bool prefersHigher = true;

  /// Takes "max:NAME" or "min:NAME".
  static Criterion parse(std::string_view text);
  std::string text() const;
};

/// What a user asks of the loop around the updates.
struct LoopOptions {
  Interval saveEvery{Interval::Unit::Minutes, 15};
  int64_t keepLast = 3;
  std::optional<Criterion> keepBest;
  /// Which of "batch", "data" and "seed" may differ from the checkpoint's.
  std::set<std::string> allowedChanges;

  Interval evalEvery{Interval::Unit::Epochs, 1};
  /// The first epoch with evaluations, counted from 1.
  int64_t evalFrom = 1;
  /// In samples. Without it, an epoch is one pass over the data.
  std::optional<int64_t> epochSize;
  int64_t untimedSteps = 1;

  bool evaluates() const { return evalEvery.unit != Interval::Unit::Never; }
};

} // namespace tb::runtime
