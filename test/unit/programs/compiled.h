// Runs programs through the compiler and the runtime.

#pragma once

#include "compiler/codegen/cpu/cpu_level.h"
#include "test/unit/programs/program.h"

namespace tb::test {

/// Every level that this CPU can run. In the place of one that it cannot run stand that level's
/// vectors and tiles, which LLVM splits into AVX2 instructions. Pairs matter only to bf16.
std::vector<cpu::CpuLevel> testedLevels(bool withPairs = false);

/// Whether compiled code agrees with the interpreter at every level, with the same bits on one
/// thread as on several, and whatever an earlier run left in memory.
testing::AssertionResult compilesCorrectly(const Program& program);

} // namespace tb::test
