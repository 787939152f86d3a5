#pragma once

#include "runtime/cuda/shared_library.h"

#include <cuda.h>

namespace tb::runtime::cuda {

template <>
void checkStatus(CUresult status, const char* function);

/// The functions that a driver of any age has.
struct DriverBasics {
  static constexpr const char* kSoname = "libcuda.so.1";

  SharedLibrary library{kSoname, "NVIDIA's driver"};
  TB_CHECKED(cuInit);
  TB_CHECKED(cuDriverGetVersion);
  TB_PLAIN(cuGetErrorName);
  TB_PLAIN(cuGetErrorString);
};

struct Driver {
  SharedLibrary library;
  TB_CHECKED(cuDeviceGetCount);
  TB_CHECKED(cuDeviceGet);
  TB_CHECKED(cuDeviceGetName);
  TB_CHECKED(cuDeviceGetUuid);
  TB_CHECKED(cuDeviceGetAttribute);
  TB_CHECKED(cuDevicePrimaryCtxRetain);
  TB_CHECKED(cuDevicePrimaryCtxRelease);
  TB_CHECKED(cuCtxSetCurrent);
  TB_CHECKED(cuCtxGetStreamPriorityRange);
  TB_CHECKED(cuMemGetInfo);
  TB_CHECKED(cuMemAlloc);
  TB_CHECKED(cuMemFree);
  TB_CHECKED(cuMemHostAlloc);
  TB_CHECKED(cuMemFreeHost);
  TB_CHECKED(cuMemsetD8Async);
  TB_CHECKED(cuMemcpyHtoDAsync);
  TB_CHECKED(cuMemcpyDtoHAsync);
  TB_CHECKED(cuMemcpyDtoDAsync);
  TB_CHECKED(cuModuleLoadDataEx);
  TB_CHECKED(cuModuleUnload);
  TB_CHECKED(cuModuleGetFunction);
  TB_CHECKED(cuLaunchKernel);
  TB_CHECKED(cuStreamCreateWithPriority);
  TB_CHECKED(cuStreamDestroy);
  TB_CHECKED(cuStreamQuery);
  TB_CHECKED(cuStreamSynchronize);
  TB_CHECKED(cuStreamWaitEvent);
  TB_CHECKED(cuStreamBeginCapture);
  TB_CHECKED(cuStreamEndCapture);
  TB_CHECKED(cuEventCreate);
  TB_CHECKED(cuEventDestroy);
  TB_CHECKED(cuEventRecord);
  TB_CHECKED(cuEventQuery);
  TB_CHECKED(cuEventElapsedTime);
  TB_CHECKED(cuGraphInstantiateWithFlags);
  TB_CHECKED(cuGraphLaunch);
  TB_CHECKED(cuGraphDestroy);
  TB_CHECKED(cuGraphExecDestroy);
};

/// These throw if the driver is missing, and the second if it is too old.
const DriverBasics& driverBasics();
const Driver& driver();

/// The newest CUDA that the driver supports: "13.0".
std::string driverVersion();

/// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)"
std::string describe(CUresult status);

} // namespace tb::runtime::cuda
