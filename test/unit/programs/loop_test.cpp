// Loops mean what they would unrolled, gradients included, and compile to that.

#include "test/unit/programs/compiled.h"
#include "test/unit/programs/compiled_for_gpu.h"
#include "test/unit/programs/loop_program.h"
#include "test/unit/programs/random_program.h"

namespace tb::test {
namespace {

using LoopProgram = testing::TestWithParam<int>;

TEST_P(LoopProgram, MeansItsUnrolledForm) {
  const Program program = loopProgram(GetParam());
  const Program unrolled = loopProgram(GetParam());
  unrollLoops(*unrolled.module);
  EXPECT_TRUE(agree(interpret(program), interpret(unrolled), program.tolerance))
      << toText(*program.module);
}

TEST_P(LoopProgram, CompilesCorrectly) {
  const Program program = loopProgram(GetParam());
  EXPECT_TRUE(compilesCorrectly(program)) << toText(*program.module);
}

TEST_P(LoopProgram, CompilesCorrectlyForGpu) {
  TB_SKIP_WITHOUT_CUDA();
  const Program program = loopProgram(GetParam());
  EXPECT_TRUE(compilesCorrectlyForGpu(program, gpuLevelFor(GetParam()))) << toText(*program.module);
}

INSTANTIATE_TEST_SUITE_P(Seed, LoopProgram, testing::Range(0, seedCount(kLoopSeeds)));

} // namespace
} // namespace tb::test
