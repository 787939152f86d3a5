#include "runtime/cuda/driver.h"

#include "runtime/support/error.h"

namespace tb::runtime::cuda {
namespace {

constexpr int kMajorUnit = 1000;
constexpr int kMinorUnit = 10;

int versionNumber() {
  int version = 0;
  driverBasics().cuDriverGetVersion(&version);
  return version;
}

/// The libraries of a CUDA release run on any driver of the same major version.
Driver loadDriver() {
  constexpr int kNeeded = CUDA_VERSION / kMajorUnit;
  if (versionNumber() / kMajorUnit < kNeeded)
    throw Error("the NVIDIA driver is too old: it supports CUDA {}, and this tbrun needs {}.0; "
                "upgrade the driver{}, or use --device cpu",
                driverVersion(), kNeeded, kNeeded == 13 ? " to 580 or later" : "");
  return {driverBasics().library};
}

} // namespace

template <>
void checkStatus(CUresult status, const char* function) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY)
    throw Error("{} failed: {}; end other programs on the GPU, or compile with a smaller -D batch",
                function, describe(status));
  if (status != CUDA_SUCCESS)
    throw Error("{} failed: {}", function, describe(status));
}

const DriverBasics& driverBasics() {
  static const DriverBasics kBasics;
  return kBasics;
}

const Driver& driver() {
  static const Driver kDriver = loadDriver();
  return kDriver;
}

std::string driverVersion() {
  const int version = versionNumber();
  return fmt::format("{}.{}", version / kMajorUnit, version % kMajorUnit / kMinorUnit);
}

std::string describe(CUresult status) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driverBasics().cuGetErrorName(status, &name) != CUDA_SUCCESS ||
      driverBasics().cuGetErrorString(status, &text) != CUDA_SUCCESS)
    return fmt::format("CUDA error {}", static_cast<int>(status));
  return fmt::format("{} ({})", name, text);
}

} // namespace tb::runtime::cuda
