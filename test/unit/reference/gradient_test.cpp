// Checks every gradient rule against finite differences, in the interpreter.

#include "compiler/reference/interpreter.h"
#include "compiler/transforms/gradient_rules.h"
#include "compiler/transforms/passes.h"
#include "test/unit/reference/cases.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SaveAndRestore.h"

#include <random>

using namespace mlir;

namespace tb {
namespace {

using reference::Tensor;

// A central difference errs by about kStep^2 from the curvature and 1e-16 / kStep from rounding.
constexpr double kStep = 1e-5;
constexpr double kTolerance = 1e-7;

class Gradient : public CaseFile {
protected:
  void SetUp() override { load("gradients.mlir"); }

  /// Floats of either sign whose size is in [0.25, 1), which keeps them off poles and kinks.
  Tensor randomTensor(Type type) {
    Tensor tensor(type);
    for (reference::Scalar& element : tensor) {
      const double size = 0.25 + 0.75 * std::ldexp(static_cast<double>(random_()), -32);
      element.real = random_() % 2 == 0 ? size : -size;
    }
    return tensor;
  }

  /// Makes a function of one result return sum(result * weights), and the gradient of that for
  /// each of its old arguments. The weights are a new argument.
  void addLossAndGradients(func::FuncOp function) {
    Operation* terminator = function.front().getTerminator();
    OpBuilder builder(terminator);
    const TensorBuilder b(builder, function.getLoc());
    const SmallVector<Value> inputs(function.getArguments());
    const Value result = terminator->getOperand(0);
    const Value weights = function.front().addArgument(result.getType(), b.loc());
    const Value loss = b.sum(b.mul(result, weights), allAxes(rankOf(result)));
    auto gradient =
        GradientOp::create(builder, b.loc(), ValueRange(inputs).getTypes(), loss, inputs, Value());
    terminator->setOperands(gradient.getResults());
    terminator->insertOperands(inputs.size(), loss);
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                             terminator->getOperandTypes()));
  }

  void expectFiniteDifferences(func::FuncOp function) {
    std::vector<Tensor> arguments;
    for (const Type type : function.getArgumentTypes())
      arguments.push_back(randomTensor(type));
    auto run = [&] {
      reference::Variables none;
      return *reference::run(function, none, arguments);
    };
    const std::vector<Tensor> gradients = run();
    for (size_t input = 0; input + 1 < arguments.size(); ++input) {
      for (const int64_t position : llvm::seq(arguments[input].size())) {
        double& x = arguments[input][position].real;
        auto lossAt = [&](double step) {
          const llvm::SaveAndRestore moved(x, x + step);
          return run().back()[0].real;
        };
        const double slope = (lossAt(kStep) - lossAt(-kStep)) / (2 * kStep);
        ASSERT_NEAR(gradients[input][position].real, slope, kTolerance * (1 + std::abs(slope)))
            << function.getName().str() << ", argument " << input << ", element " << position;
      }
    }
  }

private:
  std::mt19937 random_{1};
};

TEST_F(Gradient, MatchesFiniteDifferences) {
  for (const func::FuncOp function : cases())
    addLossAndGradients(function);
  PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(createDifferentiate());
  ASSERT_TRUE(succeeded(passes.run(*module)));
  for (const func::FuncOp function : cases())
    expectFiniteDifferences(function);
}

TEST_F(Gradient, EveryRuleHasACaseOfItsName) {
  for (const RegisteredOperationName op : context.getRegisteredOperationsByDialect("tb"))
    EXPECT_TRUE(!findGradientRule(op) || module->lookupSymbol(op.stripDialect()))
        << op.getStringRef().str();
}

TEST_F(Gradient, EveryOpHasARuleOrAReasonNotTo) {
  const std::vector<StringRef> noFloatOperand = {"program", "variable", "load", "constant", "iota",
                                                 "not",     "and",      "or",   "rem",      "hash"};
  const std::vector<StringRef> noFloatResult = {"store", "yield", "compare", "top_k", "largest"};
  // Only a loop reads an all_gather, and the pass refuses that loop.
  const std::vector<StringRef> ofThePass = {"gradient", "stop_gradient", "custom_gradient", "scan",
                                            "all_gather"};
  const std::vector<StringRef> madeLater = {
      "fusion",           "copy",           "packed_conv",      "pair",
      "library_conv",     "library_matmul", "all_reduce_start", "all_reduce_wait",
      "all_gather_start", "all_gather_wait"};
  auto excused = llvm::concat<const StringRef>(noFloatOperand, noFloatResult, ofThePass, madeLater);
  for (const RegisteredOperationName op : context.getRegisteredOperationsByDialect("tb"))
    EXPECT_NE(findGradientRule(op) != nullptr, llvm::is_contained(excused, op.stripDialect()))
        << op.getStringRef().str();
}

} // namespace
} // namespace tb
