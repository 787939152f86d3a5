// The driver's devices and their primary contexts.

#include "test/cuda/device/settings.h"
#include "test/cuda/device/stream.h"

#include <cstdio>

using namespace tb::stand_in;

namespace {

constexpr int kGreatestPriority = -5;

bool isInitialized = false;

/// The primary context of the machine's `gpu`, or null.
CUcontext& primaryContext(int gpu) {
  static auto* contexts = new std::map<int, CUcontext>;
  return (*contexts)[gpu];
}

std::vector<int> gpus() {
  if (!isInitialized)
    breach(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  return visibleGpus();
}

int gpuAt(int ordinal) {
  std::vector<int> visible = gpus();
  if (ordinal < 0 || ordinal >= std::ssize(visible))
    breach(CUDA_ERROR_INVALID_DEVICE, "there is no device ", ordinal, " among ", visible.size());
  return visible[ordinal];
}

} // namespace

CUresult cuInit(unsigned flags) {
  return driverCall(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    isInitialized = !visibleGpus().empty();
    if (!isInitialized)
      throw Refusal(CUDA_ERROR_NO_DEVICE, "there is no device");
  });
}

CUresult cuDriverGetVersion(int* version) {
  return driverCall(__func__, [&] { *version = driverVersion(); });
}

CUresult cuDeviceGetCount(int* count) {
  return driverCall(__func__, [&] { *count = gpus().size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driverCall(__func__, [&] {
    gpuAt(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return driverCall(__func__, [&] {
    gpuAt(device);
    require(length > 0, "there is no room for the name");
    std::snprintf(name, length, "Stand-in GPU sm_%d", capability());
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return driverCall(__func__, [&] {
    // Zeros come first, so that a comparison as strings finds all GPUs the same.
    *uuid = {};
    uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(gpuAt(device) + 1);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return driverCall(__func__, [&] {
    gpuAt(device);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
      *value = capability() / 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
      *value = capability() % 10;
    else
      breach(CUDA_ERROR_NOT_SUPPORTED, "device attribute ", attribute, " is not modelled");
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return driverCall(__func__, [&] {
    int gpu = gpuAt(device);
    CUcontext& primary = primaryContext(gpu);
    if (!primary)
      Handles<Context>::add(&primary, std::make_shared<Context>());
    Context& context = *Handles<Context>::get(primary);
    context.gpu = gpu;
    ++context.retains;
    report().device = gpu;
    *handle = primary;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return driverCall(__func__, [&] {
    CUcontext& primary = primaryContext(gpuAt(device));
    if (!primary)
      breach(CUDA_ERROR_INVALID_CONTEXT, "the context is released more often than retained");
    std::shared_ptr<Context> context = Handles<Context>::get(primary);
    if (--context->retains > 0)
      return;
    // Work that nobody waited for is judged too.
    context->timeline.wait(context->timeline.submitted());
    Handles<Context>::remove(primary);
    primary = nullptr;
    writeReport();
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return driverCall(__func__, [&] { setCurrentContext(handle); });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return driverCall(__func__, [&] {
    healthyContext();
    if (least)
      *least = 0;
    if (greatest)
      *greatest = kGreatestPriority;
  });
}
