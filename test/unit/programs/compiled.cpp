#include "test/unit/programs/compiled.h"

#include "compiler/codegen/cpu/cpu_features.h"
#include "compiler/pipeline.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/target_choice.h"
#include "runtime/device/element_type.h"

#include <cmath>
#include <cstring>

using namespace mlir;

namespace tb::test {
namespace {

using reference::Tensor;
using reference::Variables;
using runtime::Artifact;
using runtime::Variable;
using Bytes = std::vector<std::byte>;
/// The contents of an artifact's variables, in order.
using Memory = std::vector<Bytes>;

Bytes encode(const Variable& variable, const Tensor& tensor) {
  Bytes bytes(variable.bytes());
  runtime::withElementType(variable.dtype, [&]<typename T>() {
    for (auto [position, scalar] : llvm::enumerate(tensor)) {
      const T value =
          tensor.isFloat() ? static_cast<T>(scalar.real) : static_cast<T>(scalar.integer);
      std::memcpy(&bytes[position * sizeof(T)], &value, sizeof(T));
    }
  });
  return bytes;
}

Tensor decode(const Variable& variable, const Bytes& bytes, Type type) {
  Tensor tensor(type);
  runtime::withElementType(variable.dtype, [&]<typename T>() {
    for (auto [position, scalar] : llvm::enumerate(tensor)) {
      T value;
      std::memcpy(&value, &bytes[position * sizeof(T)], sizeof(T));
      if constexpr (std::is_floating_point_v<T>)
        scalar.real = value;
      else
        scalar.integer = value;
    }
  });
  return tensor;
}

/// Runs on NaNs, which then lie in the results, the temporaries and the scratch memory.
void soil(runtime::Device& device, const Artifact& artifact) {
  for (const Variable& variable : artifact.variables()) {
    const std::byte fill{variable.dtype == schema::DType::Bool ? uint8_t{1} : uint8_t{0xFF}};
    device.write(variable, Bytes(variable.bytes(), fill));
  }
  device.run(kEntry);
}

Memory run(runtime::Device& device, const Artifact& artifact, const Variables& inputs) {
  for (const auto& [name, tensor] : inputs)
    device.write(artifact.variable(name), encode(artifact.variable(name), tensor));
  device.run(kEntry);
  Memory memory;
  for (const Variable& variable : artifact.variables())
    memory.push_back(runtime::readBytes(device, variable));
  return memory;
}

testing::AssertionResult compilesCorrectly(const Program& program, const cpu::CpuLevel& level,
                                           const Variables& expected) {
  const FailureOr<std::string> file = compile(*program.module, {.levels = {level}});
  if (failed(file))
    return testing::AssertionFailure() << "it does not compile";
  const Artifact artifact = Artifact::fromBytes(*file);
  const schema::Target& target = runtime::chooseCpuTarget(artifact);

  const Memory memory = run(*runtime::createCpuDevice(target, 1), artifact, program.inputs);
  Variables actual;
  for (const auto& [name, tensor] : expected) {
    const Variable& variable = artifact.variable(name);
    actual.emplace(name, decode(variable, memory[variable.index], tensor.type()));
  }
  if (testing::AssertionResult result = agree(actual, expected, program.tolerance); !result)
    return result;

  for (const int threads : {1, 3}) {
    const auto device = runtime::createCpuDevice(target, threads);
    soil(*device, artifact);
    if (run(*device, artifact, program.inputs) != memory)
      return testing::AssertionFailure()
             << "the bits differ in used memory, on " << threads << " thread(s)";
  }
  return testing::AssertionSuccess();
}

} // namespace

std::vector<cpu::CpuLevel> testedLevels() {
  std::vector<cpu::CpuLevel> levels = {cpu::kAvx2, cpu::kAvx512};
  for (cpu::CpuLevel& level : levels)
    if (!llvm::all_of(cpu::featuresOf(level), runtime::HostCpu::detect().hasFeature))
      level.name = cpu::kAvx2.name;
  return levels;
}

testing::AssertionResult compilesCorrectly(const Program& program) {
  const Variables expected = interpret(program);
  for (const cpu::CpuLevel& level : testedLevels())
    if (testing::AssertionResult result = compilesCorrectly(program, level, expected); !result)
      return result << "\nwith vectors of " << level.vectorBytes << " bytes\n";
  return testing::AssertionSuccess();
}

} // namespace tb::test
