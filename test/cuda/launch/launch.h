#pragma once

#include "test/cuda/device/memory.h"
#include "test/cuda/launch/kernel_library.h"

namespace tb::stand_in {

struct Launch {
  std::shared_ptr<const KernelLibrary> library;
  const abi::Kernel* kernel;
  uint32_t blocks;
  uint32_t threads;
  std::vector<Address> arguments;
};

/// The hooks through which a kernel library's code reaches `runKernel`.
const abi::Hooks& kernelHooks();

/// Runs the blocks one at a time, in the order of TB_STANDIN_THREAD_ORDER.
void runKernel(const Launch& launch, DeviceMemory& memory, Effects& effects);

} // namespace tb::stand_in
