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
/// `prepare` first rewrites the ops that are the device's own business.
/// Returns null after reporting an error.
std::unique_ptr<llvm::Module>
lowerToLlvm(mlir::ModuleOp module, llvm::LLVMContext& context,
            llvm::function_ref<mlir::LogicalResult(mlir::ModuleOp)> prepare);

} // namespace tb
