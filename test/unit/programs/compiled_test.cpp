// Compiled code gives what the interpreter gives. To try more seeds than usual, or one of them:
//
//   TB_SEEDS=2000 build/test/bin/programs_test --gtest_filter='*RandomProgram.*'
//   TB_SEEDS=2000 build/test/bin/programs_test --gtest_filter='*RandomProgram.*/1234'

#include "test/unit/programs/compiled.h"
#include "test/unit/programs/compiled_for_gpu.h"
#include "test/unit/programs/random_program.h"
#include "test/unit/programs/written_program.h"

namespace tb::test {
namespace {

using RandomProgram = testing::TestWithParam<int>;

TEST_P(RandomProgram, CompilesCorrectly) {
  const Program program = randomProgram(GetParam());
  EXPECT_TRUE(compilesCorrectly(program)) << toText(*program.module);
}

TEST_P(RandomProgram, CompilesCorrectlyForGpu) {
  TB_SKIP_WITHOUT_CUDA();
  const Program program = randomProgram(GetParam());
  EXPECT_TRUE(compilesCorrectlyForGpu(program, gpuLevelFor(GetParam()))) << toText(*program.module);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomProgram, testing::Range(0, seedCount(kCompiledSeeds)));

using MixedRandomProgram = testing::TestWithParam<int>;

TEST_P(MixedRandomProgram, CompilesCorrectly) {
  const Program program = mixedRandomProgram(GetParam());
  EXPECT_TRUE(compilesCorrectly(program)) << toText(*program.module);
}

TEST_P(MixedRandomProgram, CompilesCorrectlyForGpu) {
  TB_SKIP_WITHOUT_CUDA();
  const Program program = mixedRandomProgram(GetParam());
  EXPECT_TRUE(compilesCorrectlyForGpu(program, gpuLevelFor(GetParam()))) << toText(*program.module);
}

INSTANTIATE_TEST_SUITE_P(Seed, MixedRandomProgram, testing::Range(0, seedCount(kMixedSeeds)));

using WrittenProgram = testing::TestWithParam<std::string>;

TEST_P(WrittenProgram, CompilesCorrectly) {
  EXPECT_TRUE(compilesCorrectly(writtenProgram(GetParam())));
}

TEST_P(WrittenProgram, CompilesCorrectlyForGpu) {
  TB_SKIP_WITHOUT_CUDA();
  for (const int64_t blocks : {cuda::GpuLevel().blocksToFill, int64_t{2}})
    EXPECT_TRUE(compilesCorrectlyForGpu(writtenProgram(GetParam()), {.blocksToFill = blocks}));
}

INSTANTIATE_TEST_SUITE_P(Case, WrittenProgram, testing::ValuesIn(caseNames()),
                         [](const auto& info) { return info.param; });

} // namespace
} // namespace tb::test
