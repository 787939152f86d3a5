#include "runtime/artifact/structure.h"

#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime {
namespace {

constexpr uint32_t kMaxDepth = 64;
constexpr size_t kMaxTables = 10'000'000;
/// A table and the offset that leads to it. Only by sharing tables, which tbc never does, can a
/// small file hold more.
constexpr size_t kMinTableBytes = 8;

/// FlatBuffers checks the alignment of a vector's length, but not that of wider elements.
template <typename T>
void verifyAligned(const flatbuffers::Vector<T>* vector) {
  if (vector != nullptr && vector->size() > 0 &&
      reinterpret_cast<uintptr_t>(vector->Data()) % alignof(std::remove_pointer_t<T>) != 0)
    throw Error("a list of 64-bit numbers is misaligned");
}

void verifyAligned(const schema::DataPipeline& pipeline) {
  for (const schema::DataStage* stage : *pipeline.stages())
    if (stage->arguments() != nullptr)
      for (const schema::DataArgument* argument : *stage->arguments())
        verifyAligned(argument->numbers());
}

void verifyAligned(const schema::Entry& entry) {
  for (const schema::Step* step : *entry.steps()) {
    if (const auto* launch = step->action_as_Launch())
      verifyAligned(launch->arguments());
    else if (const auto* start = step->action_as_AllReduceStart())
      verifyAligned(start->spans());
    else if (const auto* gather = step->action_as_AllGatherStart())
      verifyAligned(gather->spans());
  }
}

void verifyAligned(const schema::Target& target) {
  verifyAligned(target.variable_offsets());
  for (const schema::Kernel* kernel : *target.kernels())
    if (const auto* call = kernel->call_as_Convolution())
      for (const auto* sizes : {call->input(), call->filter(), call->output(), call->strides(),
                                call->dilations(), call->padding()})
        verifyAligned(sizes);
  for (const schema::Entry* entry : *target.entries())
    verifyAligned(*entry);
}

} // namespace

const schema::Program& verifyStructure(std::span<const uint8_t> bytes) {
  flatbuffers::Verifier verifier(bytes.data(), bytes.size(), kMaxDepth,
                                 std::min(kMaxTables, bytes.size() / kMinTableBytes));
  if (!schema::VerifyProgramBuffer(verifier))
    throw Error("its tables are not a well-formed program, or are over the limit of {}",
                kMaxTables);

  const schema::Program& program = *schema::GetProgram(bytes.data());
  for (const schema::Setting* setting : *program.settings())
    verifyAligned(setting->defaults());
  for (const schema::Variable* variable : *program.variables())
    verifyAligned(variable->shape());
  verifyAligned(*program.train_data());
  verifyAligned(*program.eval_data());
  for (const schema::Target* target : *program.targets())
    verifyAligned(*target);
  return program;
}

} // namespace tb::runtime
