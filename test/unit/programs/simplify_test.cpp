// tb-simplify keeps the results of random programs.

#include "test/unit/programs/random_program.h"

namespace tb::test {
namespace {

TEST(Simplify, KeepsTheResultsOfRandomPrograms) {
  for (const int seed : llvm::seq(seedCount(1000))) {
    const Program program = tinyRandomProgram(seed);
    EXPECT_TRUE(agree(interpretSimplified(program), interpret(program), program.tolerance))
        << "seed " << seed << "\n"
        << toText(*program.module);
  }
}

} // namespace
} // namespace tb::test
