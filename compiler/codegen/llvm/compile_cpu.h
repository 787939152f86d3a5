// From a module that emitters have filled to machine code. Each function uses the module up.

#pragma once

#include "compiler/codegen/cpu/cpu_level.h"

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace tb::cpu {

/// At least one object, compiled in parallel. They do not depend on the number of threads.
mlir::FailureOr<std::vector<std::string>> compileToObjects(mlir::ModuleOp module,
                                                           const CpuLevel& level);

/// The optimised LLVM IR, as text.
mlir::FailureOr<std::string> compileToLlvmText(mlir::ModuleOp module, const CpuLevel& level);

mlir::FailureOr<std::string> compileToAssembly(mlir::ModuleOp module, const CpuLevel& level);

} // namespace tb::cpu
