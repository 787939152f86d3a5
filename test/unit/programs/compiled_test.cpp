// Compiled code gives what the interpreter gives. To try more seeds than usual, or one of them:
//
//   TB_SEEDS=2000 build/test/bin/programs_test --gtest_filter='*RandomProgram.*'
//   TB_SEEDS=2000 build/test/bin/programs_test --gtest_filter='*RandomProgram.*/1234'

#include "compiler/dialect/ops.h"
#include "test/unit/programs/compiled.h"
#include "test/unit/programs/dice.h"
#include "test/unit/programs/random_program.h"

#include "mlir/Parser/Parser.h"

#include <filesystem>

using namespace mlir;

namespace tb::test {
namespace {

using RandomProgram = testing::TestWithParam<int>;

TEST_P(RandomProgram, CompilesCorrectly) {
  const Program program = randomProgram(GetParam());
  EXPECT_TRUE(compilesCorrectly(program)) << toText(*program.module);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomProgram, testing::Range(0, seedCount(kCompiledSeeds)));

std::vector<std::string> caseNames() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(TB_CASES_DIR))
    names.push_back(file.path().stem());
  llvm::sort(names);
  return names;
}

/// A file of cases/, on random inputs: a shape that seeds seldom reach, or one that once failed.
using WrittenProgram = testing::TestWithParam<std::string>;

TEST_P(WrittenProgram, CompilesCorrectly) {
  Program program{
      .module = parseSourceFile<ModuleOp>(TB_CASES_DIR "/" + GetParam() + ".mlir", &context()),
      .tolerance = toleranceForSums(Float32Type::get(&context()))};
  ASSERT_TRUE(program.module);
  Dice dice(0);
  for (VariableOp variable : program.module->getOps<VariableOp>())
    program.inputs.emplace(variable.getSymName(), dice.tensor(variable.getType()));
  EXPECT_TRUE(compilesCorrectly(program));
}

INSTANTIATE_TEST_SUITE_P(Case, WrittenProgram, testing::ValuesIn(caseNames()),
                         [](const auto& info) { return info.param; });

} // namespace
} // namespace tb::test
