// The ops of the gpu and nvvm dialects that kernels use. Their headers are slow to compile, so the
// emitters see only this.

#pragma once

#include "compiler/codegen/common/code_builder.h"

#include "mlir/IR/BuiltinOps.h"

namespace tb::cuda {

/// A module with an empty `gpu.module` in it. Loads the dialects.
mlir::OwningOpRef<mlir::ModuleOp> createKernelModule(mlir::MLIRContext& context);

/// What a kernel promises about the bytes behind a pointer.
enum class Access : uint8_t {
  /// Nothing writes them, so loads may leave loops, and go through the read-only cache.
  ReadOnly,
  /// No other pointer reaches them.
  Exclusive,
  MayAlias,
};

struct KernelSignature {
  llvm::StringRef name;
  llvm::SmallVector<Access> pointers;
  /// Otherwise ptxas saves registers to fit in more threads, and may spill some to do so.
  bool takesAllRegisters = false;
};

/// Adds a kernel, and has `body` fill it.
void addKernel(CodeBuilder& code, mlir::ModuleOp module, const KernelSignature& signature,
               llvm::function_ref<void(llvm::ArrayRef<mlir::Value>)> body);

mlir::Value blockIndex(CodeBuilder& code);
mlir::Value threadIndex(CodeBuilder& code);

/// The address of at least `bytes` that a block's threads share. A kernel has one such buffer.
mlir::Value sharedMemory(CodeBuilder& code, int64_t bytes);

/// All threads of the block must reach it.
void barrier(CodeBuilder& code);

// All threads of the warp must reach these. A shuffle takes numbers of 32 or 64 bits, or vectors.

/// `value` as it is in the thread whose index differs by the bits of `distance`.
mlir::Value shuffleXor(CodeBuilder& code, mlir::Value value, int64_t distance);
/// `value` as it is in the warp's thread `source`.
mlir::Value shuffleFrom(CodeBuilder& code, mlir::Value value, mlir::Value source);
/// An i32 with a bit for each thread of the warp in which `condition` holds.
mlir::Value ballot(CodeBuilder& code, mlir::Value condition);

/// Rewrites the ops above, and the math functions that libdevice has, into the nvvm and llvm
/// dialects, and moves the kernels out of the `gpu.module`.
mlir::LogicalResult lowerGpuOps(mlir::ModuleOp module);

} // namespace tb::cuda
