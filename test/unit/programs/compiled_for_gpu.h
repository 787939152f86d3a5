// Runs programs through the CUDA back end and the runtime, on the stand-ins of test/cuda.

#pragma once

#include "compiler/codegen/cuda/gpu_level.h"
#include "test/unit/programs/program.h"

namespace tb::test {

/// A real GPU is so large that no test fills it, so every other ten seeds, which cover all the
/// kinds of program, get one that two blocks fill.
inline cuda::GpuLevel gpuLevelFor(int seed) {
  return seed / 10 % 2 == 0 ? cuda::GpuLevel() : cuda::GpuLevel{.blocksToFill = 2};
}

/// Why the next function cannot be called here, or else nothing.
std::string_view whyNoGpuTests();

/// Whether the kernels, run on the host, agree with the interpreter, with the same bits in both
/// orders of threads, and whatever an earlier run left in memory.
testing::AssertionResult compilesCorrectlyForGpu(const Program& program,
                                                 const cuda::GpuLevel& level = {});

} // namespace tb::test

#define TB_SKIP_WITHOUT_CUDA()                                                                     \
  if (!tb::test::whyNoGpuTests().empty())                                                          \
  GTEST_SKIP() << tb::test::whyNoGpuTests()
