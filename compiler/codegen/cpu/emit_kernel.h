#pragma once

#include "compiler/codegen/cpu/cpu_level.h"
#include "compiler/dialect/ops.h"

#include <string>
#include <vector>

namespace tb::cpu {

/// One parallel loop of a kernel. The artifact's schema gives the calling convention.
struct Phase {
  std::string symbol;
  int64_t tasks = 1;
};

/// What the runtime needs to know to run a kernel.
struct KernelInfo {
  std::vector<Phase> phases;
  int64_t scratchBytes = 0;
  int64_t workspaceBytes = 0;
  int64_t flops = 0;
};

/// Adds the functions that compute `fusion` to `module`, in the func, scf, arith, math, vector and
/// llvm dialects, which must be loaded. Phases are public functions whose names start with `name`.
/// Helpers are private functions, shared by the kernels of one module.
///
/// A result may share its memory with an operand where `canOverwrite` allows it.
KernelInfo emitKernel(FusionOp fusion, llvm::StringRef name, const CpuLevel& level,
                      mlir::ModuleOp module);

} // namespace tb::cpu
