#include "runtime/artifact/inputs.h"

namespace tb::runtime {
namespace {

constexpr std::string_view kEvaluationPrefix = "eval.";

bool isForEvaluation(const schema::Variable& variable) {
  return variable.name()->string_view().starts_with(kEvaluationPrefix);
}

Inputs findInputs(const schema::Program& program, bool forEvaluation) {
  Inputs inputs{program.batch()};
  for (flatbuffers::uoffset_t i = 0; i < program.variables()->size(); ++i) {
    const schema::Variable& variable = *program.variables()->Get(i);
    if (isForEvaluation(variable) != forEvaluation)
      continue;
    if (variable.role() == schema::Role::Input)
      inputs.variables.push_back(i);
    if (variable.role() == schema::Role::Context && inputName(variable) == "run.mask")
      inputs.mask = i;
  }
  return inputs;
}

} // namespace

Inputs trainingInputs(const schema::Program& program) { return findInputs(program, false); }

Inputs evaluationInputs(const schema::Program& program) {
  Inputs inputs = findInputs(program, true);
  if (inputs.variables.empty())
    return trainingInputs(program);
  const auto& shape = *program.variables()->Get(inputs.variables.front())->shape();
  // The verifier asks too, and refuses a batch of 0.
  inputs.batch = shape.size() > 0 ? shape.Get(0) : 0;
  return inputs;
}

std::string_view inputName(const schema::Variable& variable) {
  return variable.name()->string_view().substr(isForEvaluation(variable) ? kEvaluationPrefix.size()
                                                                         : 0);
}

} // namespace tb::runtime
