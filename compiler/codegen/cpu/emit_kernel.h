#pragma once

#include "compiler/codegen/common/kernel_info.h"
#include "compiler/codegen/cpu/cpu_level.h"
#include "compiler/dialect/ops.h"

namespace tb::cpu {

/// Adds the functions that compute `fusion` to `module`, in the func, scf, arith, math, vector and
/// llvm dialects, which must be loaded. Phases are public functions whose names start with `name`.
/// Helpers are private functions, shared by the kernels of one module.
///
/// A result may share its memory with an operand where `canOverwrite` allows it.
KernelInfo emitKernel(FusionOp fusion, llvm::StringRef name, const CpuLevel& level,
                      mlir::ModuleOp module);

} // namespace tb::cpu
