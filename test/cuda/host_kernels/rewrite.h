// The steps that turn a module for the GPU into one for the host. Each throws std::runtime_error
// for IR whose meaning it cannot keep.

#pragma once

#include "llvm/IR/IRBuilder.h"

namespace tb::test {

/// Sends every access to global or shared memory through the hooks.
void instrumentAccesses(llvm::Function& function);

/// Replaces NVVM's intrinsics by hooks, and libdevice by libm.
void lowerIntrinsics(llvm::Module& module);

/// Replaces each global by a tagged address, and lists them for the loader.
void exportVariables(llvm::Module& module);

/// Gives all kernels one signature, and lists them for the loader. Needs the intrinsics in place.
void exportKernels(llvm::Module& module);

/// Calls the hook at `offset` in abi::Hooks, with integers widened to 64 bits.
llvm::Value* callHook(llvm::IRBuilder<>& builder, size_t offset, llvm::Type* result,
                      llvm::ArrayRef<llvm::Value*> arguments);

} // namespace tb::test
