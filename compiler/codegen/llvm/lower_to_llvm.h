// From the dialects that emitters write to LLVM IR. Nothing here depends on the device.

#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace tb {

/// Loads what emitters and `lowerToLlvm` need. Modules may then be lowered on several threads.
void loadKernelDialects(mlir::MLIRContext& context);

/// Translates a module in the func, scf, arith, math, vector, ub and llvm dialects, which it
/// uses up. Floating-point ops keep their IEEE meaning: none is reordered or contracted.
/// Returns null after reporting an error.
std::unique_ptr<llvm::Module> lowerToLlvm(mlir::ModuleOp module, llvm::LLVMContext& context);

} // namespace tb
