// Which variables hold a batch. Evaluation and prediction use training's, unless the program has a
// second set for them, whose names begin with `eval.` and which may have other shapes.

#pragma once

#include "runtime/artifact/schema_generated.h"

#include <optional>
#include <string_view>
#include <vector>

namespace tb::runtime {

struct Inputs {
  /// The size of axis 0.
  int64_t batch = 0;
  /// Places among the program's variables, in the model's order.
  std::vector<size_t> variables;
  /// Of `run.mask`, if the program declares it.
  std::optional<size_t> mask;
};

Inputs trainingInputs(const schema::Program& program);
Inputs evaluationInputs(const schema::Program& program);

/// What the model calls an input's variable.
std::string_view inputName(const schema::Variable& variable);

} // namespace tb::runtime
