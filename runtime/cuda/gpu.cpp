#include "runtime/cuda/gpu.h"

#include "runtime/cuda/driver.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <exception>

namespace tb::runtime {
namespace {

using cuda::driver;

Gpu describeGpu(int ordinal) {
  CUdevice device = 0;
  driver().cuDeviceGet(&device, ordinal);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  CUuuid uuid{};
  driver().cuDeviceGetUuid(&uuid, device);
  int major = 0;
  int minor = 0;
  driver().cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver().cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return {ordinal, name.data(), std::to_array(uuid.bytes), 10 * major + minor};
}

} // namespace

HostGpus findGpus() {
  constexpr const char* kNoneVisible = "the NVIDIA driver shows no GPU (see CUDA_VISIBLE_DEVICES)";
  if (!cuda::SharedLibrary::exists(cuda::DriverBasics::kSoname))
    return {.absence = "there is no NVIDIA driver (libcuda.so.1)"};
  const CUresult status = cuda::driverBasics().cuInit.unchecked(0);
  if (status == CUDA_ERROR_STUB_LIBRARY)
    return {.absence = "there is no NVIDIA driver (libcuda.so.1 is the toolkit's stub)"};
  if (status == CUDA_ERROR_NO_DEVICE)
    return {.absence = kNoneVisible};
  if (status != CUDA_SUCCESS)
    throw Error("the NVIDIA driver does not start: {}; repair it until nvidia-smi works, or use "
                "--device cpu",
                cuda::describe(status));

  int count = 0;
  driver().cuDeviceGetCount(&count);
  if (count == 0)
    return {.absence = kNoneVisible};
  HostGpus host;
  for (int ordinal = 0; ordinal < count; ++ordinal)
    host.gpus.push_back(describeGpu(ordinal));
  return host;
}

GpuContext::GpuContext(int ordinal) {
  driver().cuDeviceGet(&device_, ordinal);
  CUcontext context = nullptr;
  driver().cuDevicePrimaryCtxRetain(&context, device_);
  driver().cuCtxSetCurrent(context);
}

GpuContext::~GpuContext() {
  if (std::uncaught_exceptions() == 0) // As in `Owned`.
    driver().cuDevicePrimaryCtxRelease.unchecked(device_);
}

uint64_t GpuContext::freeBytes() const {
  size_t free = 0;
  size_t total = 0;
  driver().cuMemGetInfo(&free, &total);
  return free;
}

} // namespace tb::runtime
