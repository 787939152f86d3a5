#include "test/unit/runtime/sample_program.h"

#include <xxhash.h>

namespace tb::runtime {
namespace {

/// Each variable takes a slot, after these two.
constexpr uint64_t kSlotBytes = 64;
constexpr uint64_t kWorkspace = 0;
constexpr uint64_t kTemporary = kSlotBytes;

constexpr uint64_t kVectorBytes = 4 * sizeof(float);

std::unique_ptr<schema::Span> vectorAt(uint64_t offset) {
  return std::make_unique<schema::Span>(offset, kVectorBytes);
}

template <typename T>
T& append(std::vector<std::unique_ptr<T>>& tables) {
  return *tables.emplace_back(std::make_unique<T>());
}

void addKernel(schema::TargetT& target) {
  schema::KernelT& kernel = append(target.kernels);
  kernel.name = "scale";
  kernel.flops = 4;
  for (const char* symbol : {"multiply", "reverse"})
    append(kernel.phases) = {.symbol = symbol, .tasks = 4};
}

void addEntry(schema::TargetT& target) {
  const std::vector<uint64_t>& offsets = target.variable_offsets;
  schema::EntryT& entry = append(target.entries);
  entry.name = "gradient";
  schema::LaunchT launch;
  launch.arguments = {*vectorAt(offsets[0]), *vectorAt(offsets[1]), *vectorAt(kTemporary)};
  launch.location = "sample.tb:7";
  append(entry.steps).action.Set(std::move(launch));
  append(entry.steps).action.Set(schema::AllReduceStartT{.spans = {*vectorAt(kTemporary)}});
  append(entry.steps).action.Set(schema::AllReduceWaitT());
  schema::CopyT copy;
  copy.source = vectorAt(kTemporary);
  copy.destination = vectorAt(offsets[2]);
  append(entry.steps).action.Set(std::move(copy));
}

} // namespace

schema::ProgramT sampleProgram() {
  schema::ProgramT program;
  program.name = "sample";
  program.compiler_version = "0";
  program.batch = 4;
  for (auto* pipeline : {&program.train_data, &program.eval_data}) {
    *pipeline = std::make_unique<schema::DataPipelineT>();
    append((*pipeline)->stages).name = "tensors";
  }
  append(program.constants) = {.name = "batch", .value = "4"};

  schema::TargetT& target = append(program.targets);
  target.name = "cpu:x86-64-v3";
  target.features = {"avx2", "fma"};
  target.code = {0};
  target.arena_bytes = kTemporary + kSlotBytes;
  target.workspace = vectorAt(kWorkspace);
  target.temporaries = vectorAt(kTemporary);
  target.scratch_bytes = sizeof(float);

  addVariable(program, "x", schema::Role::Input, schema::DType::F32, {4});
  addVariable(program, "w", schema::Role::Param, schema::DType::F32, {4});
  addVariable(program, "y", schema::Role::Output, schema::DType::F32, {4});
  addSetting(program, "epochs", schema::DType::F64, {}, {3});
  addKernel(target);
  addEntry(target);
  return program;
}

void addVariable(schema::ProgramT& program, std::string name, schema::Role role,
                 schema::DType dtype, std::vector<int64_t> shape) {
  const uint64_t bytes = Variable{.dtype = dtype, .shape = shape}.bytes();
  append(program.variables) = {
      .name = std::move(name), .role = role, .dtype = dtype, .shape = std::move(shape)};
  for (const auto& target : program.targets) {
    target->variable_offsets.push_back(target->arena_bytes);
    target->arena_bytes += (bytes / kSlotBytes + 1) * kSlotBytes;
  }
}

void addSetting(schema::ProgramT& program, const std::string& name, schema::DType dtype,
                std::vector<int64_t> shape, std::vector<double> defaults) {
  addVariable(program, name, schema::Role::Setting, dtype, std::move(shape));
  append(program.settings) = {.name = name, .defaults = std::move(defaults)};
}

std::string withHeader(std::string_view program) {
  const schema::Header header(static_cast<uint64_t>(schema::Format::Magic),
                              static_cast<uint64_t>(schema::Format::Version), program.size(),
                              XXH3_64bits(program.data(), program.size()));
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(program);
}

std::string serialize(const schema::ProgramT& program) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Program::Pack(builder, &program));
  return withHeader({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
}

} // namespace tb::runtime
