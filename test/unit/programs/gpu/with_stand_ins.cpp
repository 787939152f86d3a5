#include "test/unit/programs/compiled_for_gpu.h"

#include "compiler/pipeline.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/support/files.h"
#include "test/cuda/host_kernels/compile.h"
#include "test/unit/programs/on_device.h"

#include "llvm/Support/FileUtilities.h"

#include <cstdlib>

using namespace mlir;

namespace tb::test {

std::string_view whyNoGpuTests() { return cuda::Toolkit::find() ? "" : "needs the CUDA toolkit"; }

testing::AssertionResult compilesCorrectlyForGpu(const Program& program,
                                                 const cuda::GpuLevel& level) {
  const CompileOptions options{.targets = {level}, .toolkit = cuda::Toolkit::find()};
  const FailureOr<std::string> file = compile(*program.module, options);
  const FailureOr<std::string> kernels = compileToText(*program.module, Stage::Llvm, options);
  if (failed(file) || failed(kernels))
    return testing::AssertionFailure() << "it does not compile";
  const runtime::Artifact artifact = runtime::Artifact::fromBytes(*file);
  const schema::Target& target = *artifact.program().targets()->Get(0);

  // The driver knows a library by its path, so each program has a new one.
  llvm::SmallString<128> path;
  llvm::sys::fs::createUniquePath("tb-kernels-%%%%%%%%%%%%.so", path, /*MakeAbsolute=*/true);
  const llvm::FileRemover remover(path);
  const std::string library(path);
  runtime::writeFileAtomically(library, compileKernelsForHost(*kernels));
  setenv("TB_STANDIN_KERNELS", library.c_str(), /*replace=*/1);

  setenv("TB_STANDIN_THREAD_ORDER", "ascending", /*replace=*/1);
  const auto device = runtime::createCudaDevice(target);
  const Memory memory = run(*device, artifact, program.inputs);
  const reference::Variables expected = interpret(program);
  const reference::Variables actual = decode(memory, artifact, expected);
  if (testing::AssertionResult result = agree(actual, expected, program.tolerance); !result)
    return result;

  setenv("TB_STANDIN_THREAD_ORDER", "descending", /*replace=*/1);
  soil(*device, artifact);
  if (run(*device, artifact, program.inputs) != memory)
    return testing::AssertionFailure() << "the bits differ in used memory, in descending order";
  return testing::AssertionSuccess();
}

} // namespace tb::test
