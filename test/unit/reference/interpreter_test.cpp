// Checks the interpreter against results worked out from the ops' descriptions.

#include "compiler/reference/interpreter.h"
#include "test/unit/reference/cases.h"

#include <gmock/gmock.h>

using namespace mlir;

namespace tb::reference {
namespace {

class Interpreter : public CaseFile {
protected:
  void SetUp() override { load("known_results.mlir"); }

  func::FuncOp function(StringRef name) { return module->lookupSymbol<func::FuncOp>(name); }
};

TEST_F(Interpreter, GivesTheKnownResults) {
  for (func::FuncOp function : cases()) {
    Variables variables;
    const std::vector<Tensor> results = *run(function, variables);
    for (size_t pair = 0; pair < results.size(); pair += 2) {
      SCOPED_TRACE(function.getName().str() + ", result " + std::to_string(pair));
      ASSERT_EQ(results[pair].type(), results[pair + 1].type());
      for (auto [actual, expected] : llvm::zip_equal(results[pair], results[pair + 1])) {
        EXPECT_THAT(actual.real, testing::NanSensitiveDoubleEq(expected.real));
        EXPECT_EQ(actual.integer, expected.integer);
      }
    }
  }
}

TEST_F(Interpreter, LoadsSeeTheValuesFromBeforeTheEntryPoint) {
  Variables variables;
  ASSERT_TRUE(succeeded(run(function("set_a"), variables)));
  ASSERT_TRUE(succeeded(run(function("swap"), variables)));
  EXPECT_EQ(variables.at("a")[0].integer, 0);
  EXPECT_EQ(variables.at("b")[0].integer, 7);
}

TEST_F(Interpreter, NamesAnOpThatItCannotRun) {
  const auto source = parseSourceString<ModuleOp>(R"(
    func.func @f() {
      %x = tb.constant dense<1.0> : tensor<f32>
      %g = tb.gradient %x wrt %x : (tensor<f32>, tensor<f32>) -> tensor<f32>
      return
    })",
                                                  &context);
  std::string message;
  const ScopedDiagnosticHandler handler(&context,
                                        [&](Diagnostic& error) { message = error.str(); });
  Variables variables;
  EXPECT_TRUE(failed(run(*source.get().getOps<func::FuncOp>().begin(), variables)));
  EXPECT_EQ(message, "'tb.gradient' op cannot be interpreted");
}

} // namespace
} // namespace tb::reference
