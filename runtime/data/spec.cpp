#include "runtime/data/spec.h"

#include "runtime/artifact/schema_generated.h"

#include <functional>
#include <numeric>

namespace tb::runtime {
namespace {

Stage unpack(const schema::DataStage& packed) {
  Stage stage{packed.name()->str()};
  if (!packed.arguments())
    return stage;
  for (const schema::DataArgument* argument : *packed.arguments()) {
    const std::string name = argument->name()->str();
    if (const auto* numbers = argument->numbers(); numbers && numbers->size() > 0)
      stage.numbers[name].assign(numbers->begin(), numbers->end());
    else
      stage.texts[name] = flatbuffers::GetString(argument->text());
  }
  return stage;
}

InputSpec unpack(const schema::Variable& variable) {
  InputSpec input{variable.name()->str(), elementType(variable.dtype()), {}, variable.limit()};
  for (flatbuffers::uoffset_t axis = 1; axis < variable.shape()->size(); ++axis)
    input.shape.push_back(variable.shape()->Get(axis));
  return input;
}

} // namespace

size_t InputSpec::sampleBytes() const {
  return std::accumulate(shape.begin(), shape.end(), elementBytes(type), std::multiplies<>());
}

DataSpec dataSpec(const schema::Program& program, Purpose purpose) {
  DataSpec spec{purpose, program.batch()};
  for (const schema::Variable* variable : *program.variables())
    if (variable->role() == schema::Role::Input)
      spec.inputs.push_back(unpack(*variable));
  const auto* pipeline = purpose == Purpose::Train ? program.train_data() : program.eval_data();
  for (const schema::DataStage* stage : *pipeline->stages())
    spec.stages.push_back(unpack(*stage));
  return spec;
}

} // namespace tb::runtime
