#include "test/unit/programs/program.h"

#include "compiler/dialect/ops.h"
#include "compiler/transforms/passes.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

#include <cmath>

using namespace mlir;

namespace tb::test {
namespace {

using reference::Scalar;
using reference::Tensor;
using reference::Variables;

Variables interpretAfter(const Program& program, std::unique_ptr<Pass> pass) {
  OwningOpRef<ModuleOp> module = program.module.get().clone();
  PassManager passes(&context());
  passes.addNestedPass<func::FuncOp>(createDifferentiate());
  if (pass)
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  Variables variables = program.inputs;
  if (failed(verify(*module)) || failed(passes.run(*module)) ||
      failed(reference::run(module->lookupSymbol<func::FuncOp>(kEntry), variables)))
    throw std::runtime_error("cannot interpret\n" + toText(*program.module));
  return variables;
}

double largestFinite(const Tensor& tensor) {
  double largest = 0;
  for (const Scalar& element : tensor)
    if (std::isfinite(element.real))
      largest = std::max(largest, std::abs(element.real));
  return largest;
}

bool isNear(double actual, double expected, double relative, double floor) {
  if (!std::isfinite(expected))
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= relative * std::max(std::abs(expected), floor);
}

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected,
                               const Tolerance& tolerance) {
  const double floor = std::max(tolerance.floor, tolerance.perTensor ? largestFinite(expected) : 0);
  // An f32 overflows where the interpreter's f64 does not.
  const bool isNarrow = expected.type().getElementType().isF32();
  auto stored = [&](double real) { return isNarrow ? static_cast<float>(real) : real; };
  const auto wrong = llvm::filter_to_vector(llvm::seq(expected.size()), [&](int64_t i) {
    return actual[i].integer != expected[i].integer ||
           !isNear(stored(actual[i].real), stored(expected[i].real), tolerance.relative, floor);
  });
  if (wrong.empty())
    return testing::AssertionSuccess();

  testing::AssertionResult failure = testing::AssertionFailure();
  failure << wrong.size() << " of " << expected.size() << " elements differ:";
  for (const int64_t i : ArrayRef(wrong).take_front(4)) {
    if (expected.isFloat())
      failure << "\n  [" << i << "] is " << actual[i].real << ", not " << expected[i].real;
    else
      failure << "\n  [" << i << "] is " << actual[i].integer << ", not " << expected[i].integer;
  }
  return failure;
}

} // namespace

Tolerance toleranceForSums(Type real) {
  return {.relative = real.isF32() ? 3e-5 : 1e-11, .floor = 1, .perTensor = true};
}

MLIRContext& context() {
  static MLIRContext shared(MLIRContext::Threading::DISABLED);
  shared.loadDialect<TbDialect>();
  return shared;
}

std::string toText(Operation* op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream);
  return text;
}

DenseElementsAttr toAttribute(const Tensor& tensor) {
  const Type element = tensor.type().getElementType();
  return DenseElementsAttr::get(tensor.type(), llvm::map_to_vector(tensor, [&](Scalar scalar) {
                                  return tensor.isFloat()
                                             ? Attribute(FloatAttr::get(element, scalar.real))
                                             : IntegerAttr::get(element, scalar.integer);
                                }));
}

Variables interpret(const Program& program) { return interpretAfter(program, nullptr); }

Variables interpretSimplified(const Program& program) {
  return interpretAfter(program, createSimplify());
}

testing::AssertionResult agree(const Variables& actual, const Variables& expected,
                               const Tolerance& tolerance) {
  std::string report;
  for (const auto& [name, tensor] : expected)
    if (const testing::AssertionResult result = agree(actual.at(name), tensor, tolerance); !result)
      report += "\nin @" + name + ", " + result.message();
  return report.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << report;
}

} // namespace tb::test
