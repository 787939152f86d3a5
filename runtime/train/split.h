#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/comm/communicator.h"
#include "runtime/data/dataset.h"
#include "runtime/report/log.h"
#include "runtime/train/options.h"

#include <memory>
#include <optional>

namespace tb::runtime {

/// A data set, and what the program asks of it.
struct Split {
  DataSpec spec;
  std::unique_ptr<Dataset> dataset;
  /// The data set's, which takes a moment to compute.
  uint64_t fingerprint;
};

struct Data {
  /// Absent from a benchmark too.
  std::optional<Split> train;
  /// To evaluate or predict on.
  std::optional<Split> eval;
};

/// Opens the splits that the run reads. Rank 0 finds the samples, and every rank opens them under
/// its own path. Throws if the ranks see different data.
Data openData(const Artifact& artifact, const RunOptions& options, Communicator& communicator,
              Log& log);

} // namespace tb::runtime
