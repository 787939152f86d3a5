// Reads the records that std/data.tb makes to describe a data pipeline.

#pragma once

#include "dsl/elaborate/graph.h"
#include "dsl/elaborate/value.h"

namespace tb::dsl {

struct DataDescription {
  /// One of the tensors that make a sample.
  struct Field {
    /// Without the batch axis.
    TensorType type;
    std::optional<int64_t> limit;
  };

  std::vector<DataStage> stages;
  std::vector<Field> fields;
};

DataDescription describeData(const Value& pipeline);

} // namespace tb::dsl
