// The compiler as a library: from a module of the `tb` dialect to the bytes of an artifact.
//
// The module may lack a `tb.program` and any of its entry points, as the small programs of tests
// do. It may be at any stage up to `Planned`, and is left unchanged. Errors are reported as
// diagnostics of its context.

#pragma once

#include "compiler/stage.h"

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tb {

struct CompileOptions {
  /// One target for each level, the most preferred first. Not empty.
  std::vector<cpu::CpuLevel> levels = {cpu::kAvx2};
  /// If set, is told the wall time of each phase as the phase ends.
  std::function<void(llvm::StringRef phase, std::chrono::duration<double> time)> reportTime;
};

/// The contents of an artifact file. They depend on nothing but the module and the levels.
mlir::FailureOr<std::string> compile(mlir::ModuleOp module, const CompileOptions& options);

/// The program at `stage` as text, for the first of the levels.
mlir::FailureOr<std::string> compileToText(mlir::ModuleOp module, Stage stage,
                                           const CompileOptions& options);

/// Reports the errors that `compile` would find in the program, without generating code.
mlir::LogicalResult check(mlir::ModuleOp module);

} // namespace tb
