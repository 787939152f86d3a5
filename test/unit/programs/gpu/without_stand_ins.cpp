#include "test/unit/programs/compiled_for_gpu.h"

namespace tb::test {

std::string_view whyNoGpuTests() { return "needs a build with the CUDA toolkit"; }

testing::AssertionResult compilesCorrectlyForGpu(const Program&, const cuda::GpuLevel&) {
  return testing::AssertionFailure() << whyNoGpuTests();
}

} // namespace tb::test
