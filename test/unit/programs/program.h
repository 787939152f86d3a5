// Programs under test, and what the interpreter says that they must give.

#pragma once

#include "compiler/reference/interpreter.h"

#include "mlir/IR/BuiltinOps.h"

#include <gtest/gtest.h>

namespace tb::test {

/// A program's one entry point.
inline constexpr llvm::StringLiteral kEntry = "update";

/// How far a float may lie from the interpreter's: `relative` times the largest of its own size,
/// `floor` and, with `perTensor`, the size of its tensor's other elements.
struct Tolerance {
  double relative;
  double floor;
  bool perTensor;
};

/// For programs whose values are kept near 1, and in which no float is narrower than `real`. A sum
/// errs in proportion to its terms, which its neighbours show better than it does itself. A wrong
/// index or mask errs by about a whole term.
Tolerance toleranceForSums(mlir::Type real);

struct Program {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// What the variables hold before the entry point. Those that are absent are zero.
  reference::Variables inputs;
  Tolerance tolerance;
};

/// The context that all programs share.
mlir::MLIRContext& context();

std::string toText(mlir::Operation* op);
mlir::DenseElementsAttr toAttribute(const reference::Tensor& tensor);

/// The variables after the entry point, as the interpreter finds them once gradients are expanded.
reference::Variables interpret(const Program& program);
reference::Variables interpretSimplified(const Program& program);

/// Whether `actual` has every variable of `expected`, with the same integers and nearly the same
/// floats.
testing::AssertionResult agree(const reference::Variables& actual,
                               const reference::Variables& expected, const Tolerance& tolerance);

} // namespace tb::test
