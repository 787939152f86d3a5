// Random programs. A seed gives the same program and inputs every time.

#pragma once

#include "test/unit/programs/program.h"

namespace tb::test {

/// Most of these have a tensor that is large enough for several tiles.
Program randomProgram(int seed);

/// How many of them are compiled in a usual run. coverage_test.cpp says what they reach.
inline constexpr int kCompiledSeeds = 120;

/// The like, with ops on bf16 or f16.
Program mixedRandomProgram(int seed);
inline constexpr int kMixedSeeds = 64;

/// Tiny tensors and many steps, so that ops meet in more ways.
Program tinyRandomProgram(int seed);

/// `usual`, unless the environment's TB_SEEDS asks for another number of seeds.
int seedCount(int usual);

} // namespace tb::test
