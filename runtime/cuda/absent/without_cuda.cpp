// Takes the library's place in a build without NVIDIA's headers.

#include "runtime/cuda/cuda_device.h"
#include "runtime/support/error.h"

namespace tb::runtime {
namespace {

constexpr const char* kAbsence =
    "this tbrun was built without CUDA, which needs the headers of the toolkit, cuDNN and NCCL";

[[noreturn]] void refuse() { throw Error("{}", kAbsence); }

} // namespace

HostGpus findGpus() { return {.absence = kAbsence}; }

GpuContext::GpuContext(int ordinal) : device_(ordinal) {}
GpuContext::~GpuContext() = default;
uint64_t GpuContext::freeBytes() const { throw Error("cannot use GPU {}: {}", device_, kAbsence); }

std::unique_ptr<Device> createCudaDevice(const schema::Target&, const CudaJob&) { refuse(); }
std::unique_ptr<Device> createCudaDevice(const schema::Target&, const CudaOptions&) { refuse(); }

} // namespace tb::runtime
