#pragma once

#include "test/unit/programs/program.h"

namespace tb::test {

inline constexpr int kLoopSeeds = 40;

/// A program around one loop, which may hold another, and often its gradient. What it carries and
/// stacks is any of its values: computed, passed on, swapped, repeated or from outside.
Program loopProgram(int seed);

/// Replaces each loop with a copy of its region for each turn.
void unrollLoops(mlir::ModuleOp module);

} // namespace tb::test
