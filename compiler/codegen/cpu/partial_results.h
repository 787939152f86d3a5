#pragma once

#include "compiler/codegen/cpu/kernel_builder.h"

namespace tb::cpu {

/// A result that several tasks contribute to. Each writes a part of its own, of the result's size,
/// and a later phase combines the parts in order, so the threads' timing cannot show.
class PartialResult {
public:
  PartialResult(KernelBuilder& kernel, unsigned result, Combiner combiner, int64_t parts);

  /// Where part `number` starts. A lone part is the result itself.
  mlir::Value part(mlir::Value number) const;

  /// Adds the phase that combines the parts. All results have one shape and number of parts.
  static void combine(KernelBuilder& kernel, llvm::ArrayRef<PartialResult> results);

  Combiner combiner() const { return combiner_; }
  mlir::Type element() const { return element_; }

private:
  void combineAt(const Coord& at, mlir::Value mask) const;

  KernelBuilder* kernel_;
  unsigned result_;
  Combiner combiner_;
  int64_t parts_;
  mlir::Type element_;
  int64_t size_;
  int64_t workspaceOffset_ = 0;
};

} // namespace tb::cpu
