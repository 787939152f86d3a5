// The interpreter gives the same results for a program in each target's final form. That tells a
// mistake of a pass from one of an emitter, and checks the rules for the ops that passes make.

#include "compiler/pipeline.h"
#include "compiler/transforms/passes.h"
#include "test/unit/programs/random_program.h"
#include "test/unit/programs/written_program.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tb::test {
namespace {

Program atStage(const Program& program, Stage stage, const Target& target) {
  const std::string text = *compileToText(*program.module, stage, {.targets = {target}});
  return {parseStage(text, "stage.mlir", context()), program.inputs, program.tolerance};
}

void expectSameResults(const Program& program) {
  const reference::Variables expected = interpret(program);
  for (const Target& target : {Target(cpu::kAvx512Bf16), Target(cuda::GpuLevel())})
    EXPECT_TRUE(
        agree(interpret(atStage(program, Stage::Planned, target)), expected, program.tolerance))
        << "for " << nameOf(target) << "\n"
        << tb::toText(*program.module);
}

TEST(Stages, KeepTheResultsOfMixedPrograms) {
  for (const int seed : llvm::seq(seedCount(16)))
    expectSameResults(mixedRandomProgram(seed));
}

TEST(Stages, KeepTheResultsOfEveryMethod) {
  for (const char* name :
       {"batch_norm_sums", "bf16_input_gradient", "depthwise_wide", "winograd_large_images"})
    expectSameResults(writtenProgram(name));
}

TEST(Recompute, KeepsTheResultsOfRandomPrograms) {
  auto kernelsOf = [](const Program& program) {
    return StringRef(tb::toText(*program.module)).count("tb.fusion");
  };
  int changed = 0;
  for (const int seed : llvm::seq(seedCount(300))) {
    const Program program = atStage(tinyRandomProgram(seed), Stage::Fused, cuda::GpuLevel());
    const reference::Variables expected = interpret(program);
    const size_t kernels = kernelsOf(program);
    PassManager passes(&context());
    passes.addNestedPass<func::FuncOp>(createRecompute());
    ASSERT_TRUE(succeeded(passes.run(*program.module))) << "seed " << seed;
    EXPECT_TRUE(agree(interpret(program), expected, {})) << "seed " << seed;
    changed += kernelsOf(program) > kernels ? 1 : 0;
  }
  EXPECT_GT(changed, 0);
}

} // namespace
} // namespace tb::test
