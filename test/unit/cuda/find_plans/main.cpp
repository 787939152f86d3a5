// find-plans MODEL.bin...: asks the real cuDNN, with no GPU, for an H100 plan for each convolution,
// by way of tbrun's own descriptors and filters. Prints a line for each.

#include "runtime/artifact/artifact.h"
#include "runtime/cuda/convolution.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <cstdlib>

using namespace tb;
using namespace tb::runtime;

namespace {

/// Written from the data sheet. cuDNN does not document the keys, and they change between releases.
constexpr std::string_view kH100 = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000,
  "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1,
  "multiProcessorCount": 132, "warpSize": 32, "maxCtasPerSM": 32,
  "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
  "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152,
  "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "totalGlobalMem": 85017493504, "l2CacheSize": 52428800,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";

void findPlans(const schema::Target& target, const cuda::Descriptor& gpu) {
  const cuda::CallSite site{.workspaceBytes = target.workspace()->bytes()};
  for (const schema::Kernel* kernel : *target.kernels()) {
    if (kernel->call_as_Convolution() == nullptr)
      continue;
    const cuda::Problem problem = convolutionProblem(*kernel->call_as_Convolution(), gpu, site);
    const auto usable = std::ranges::find_if(
        problem.candidates, [](const cuda::Candidate& candidate) { return !!candidate.build(); });
    if (usable == problem.candidates.end())
      throw Error("no plan for the {}", problem.description);
    fmt::print("{}: {}{}\n", problem.description, usable->id,
               usable->isLastResort ? " (fallback)" : "");
  }
}

} // namespace

int main(int argc, char** argv) try {
  cuda::Descriptor gpu(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  gpu.setList<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, kH100).finalize();
  for (const char* path : std::span(argv + 1, argc - 1)) {
    const Artifact artifact = Artifact::load(path);
    for (const schema::Target* target : *artifact.program().targets())
      findPlans(*target, gpu);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "find-plans: error: %s\n", error.what());
  return EXIT_FAILURE;
}
