#pragma once

#include "runtime/report/run_directory.h"
#include "runtime/train/session.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tb::runtime {

/// The result of one pass over a split, in which every sample counts once.
struct Pass {
  int64_t samples = 0;
  int64_t steps = 0;
  double samplesPerSecond = 0;
  /// By name, in the model's order.
  std::vector<std::pair<std::string, double>> metrics;

  /// The samples and each metric.
  Json toJson() const;
  std::string toText() const;
};

/// Each metric is a ratio of two sums over all batches and ranks.
Pass evaluate(const Session& session, const Split& split);

/// The same, but all ranks give up once one of them has been asked to stop.
std::optional<Pass> evaluateUnlessStopped(const Session& session, const Split& split);

/// Of the metrics that an evaluation gives.
std::vector<std::string> metricNames(const Session& session);

/// Writes a line of JSON for each sample, in the data's order, with its name and the model's
/// outputs. `directory` is null on all ranks but the first.
Pass predict(const Session& session, const Split& split, const RunDirectory* directory);

} // namespace tb::runtime
