#include "test/unit/programs/compiled.h"

#include "compiler/dialect/ops.h"
#include "compiler/pipeline.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/target_choice.h"
#include "test/unit/programs/on_device.h"

using namespace mlir;

namespace tb::test {
namespace {

using reference::Variables;
using runtime::Artifact;

testing::AssertionResult compilesCorrectly(const Program& program, const cpu::CpuLevel& level,
                                           const Variables& expected) {
  const FailureOr<std::string> file = compile(*program.module, {.targets = {level}});
  if (failed(file))
    return testing::AssertionFailure() << "it does not compile";
  const Artifact artifact = Artifact::fromBytes(*file);
  const schema::Target& target = runtime::chooseCpuTarget(artifact);

  const Memory memory = run(*runtime::createCpuDevice(target, 1), artifact, program.inputs);
  const Variables actual = decode(memory, artifact, expected);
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

std::vector<cpu::CpuLevel> testedLevels(bool withPairs) {
  std::vector<cpu::CpuLevel> levels = {cpu::kAvx2, cpu::kAvx512};
  if (withPairs)
    levels.push_back(cpu::kAvx512Bf16);
  for (cpu::CpuLevel& level : levels)
    if (!llvm::all_of(cpu::featuresOf(level), runtime::HostCpu::detect().hasFeature))
      level.name = cpu::kAvx2.name;
  return levels;
}

testing::AssertionResult compilesCorrectly(const Program& program) {
  const Variables expected = interpret(program);
  const auto hasBf16 = [](CastOp op) {
    return elementType(op).isBF16() ? WalkResult::interrupt() : WalkResult::advance();
  };
  for (const cpu::CpuLevel& level :
       testedLevels(program.module.get().walk(hasBf16).wasInterrupted()))
    if (testing::AssertionResult result = compilesCorrectly(program, level, expected); !result)
      return result << "\nwith vectors of " << level.vectorBytes << " bytes"
                    << (level.multipliesPairs ? ", and pairs\n" : "\n");
  return testing::AssertionSuccess();
}

} // namespace tb::test
