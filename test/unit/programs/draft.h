// A program that is being written, together with the values that it computes on its inputs.

#pragma once

#include "compiler/dialect/build.h"
#include "test/unit/programs/program.h"

#include <unordered_map>

namespace tb::test {

class Draft {
public:
  Draft();

  /// Appends to the entry point.
  TensorBuilder builder() { return {builder_, builder_.getUnknownLoc()}; }

  /// Loads a new variable that holds `tensor`.
  mlir::Value input(reference::Tensor tensor);
  llvm::ArrayRef<mlir::Value> inputs() const { return inputs_; }

  /// Stores to a new variable, whose name starts with `label`.
  void output(mlir::Value value, llvm::StringRef label = "out");
  /// Stores to the variable that `input` was loaded from, or to a new one if that is taken.
  void overwrite(mlir::Value input, mlir::Value value);

  /// The size of the largest element of a tensor of floats.
  double magnitude(mlir::Value value);

  /// Whether `value` is computed without rounding, in whatever order its sums are taken. Only then
  /// will compiled code and the interpreter agree on a comparison of it.
  bool isExact(mlir::Value value) { return factsOf(value).isExact; }

  /// Makes contractions and ops that move elements work on `narrow` in place of f32, where their
  /// results are exact. Compiled code and the interpreter then round the same numbers.
  void narrowExactOps(mlir::Type narrow);

  /// Drops the ops that no store depends on.
  Program finish(const Tolerance& tolerance);

private:
  struct Facts {
    reference::Tensor tensor;
    bool isExact;
  };

  const Facts& factsOf(mlir::Value value);
  mlir::FlatSymbolRefAttr declare(llvm::StringRef label, mlir::RankedTensorType type);

  mlir::OpBuilder builder_;
  Program program_;
  int64_t variableCount_ = 0;
  llvm::SmallVector<mlir::Value> inputs_;
  llvm::DenseSet<mlir::Value> overwritten_;
  std::unordered_map<mlir::Operation*, Facts> facts_;
};

} // namespace tb::test
