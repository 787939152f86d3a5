#include "compiler/codegen/llvm/cuda_toolkit.h"

#include "compiler/codegen/llvm/scratch_folder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <array>
#include <cstdlib>

using namespace llvm;

namespace tb::cuda {
namespace {

std::optional<Toolkit> findIn(StringRef root) {
  Toolkit toolkit{(root + "/nvvm/libdevice/libdevice.10.bc").str(), (root + "/bin/ptxas").str()};
  return sys::fs::exists(toolkit.libdevice) ? std::optional(toolkit) : std::nullopt;
}

} // namespace

std::optional<Toolkit> Toolkit::find() {
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0')
    return findIn(home);
  SmallString<128> ptxas;
  if (auto onPath = sys::findProgramByName("ptxas"); onPath && !sys::fs::real_path(*onPath, ptxas))
    if (auto toolkit = findIn(sys::path::parent_path(sys::path::parent_path(ptxas))))
      return toolkit;
  return findIn("/usr/local/cuda");
}

Expected<std::string> Toolkit::assemble(StringRef ptx, int capability) const {
  return ScratchFolder::with([&](const ScratchFolder& folder) -> Expected<std::string> {
    if (Error error = folder.write("kernels.ptx", ptx))
      return error;
    const std::string architecture = "-arch=sm_" + std::to_string(capability);
    const std::string input = folder.pathOf("kernels.ptx");
    const std::string output = folder.pathOf("kernels.cubin");
    const std::string log = folder.pathOf("log");
    const std::array<std::optional<StringRef>, 3> redirects = {"", log, log};
    std::string failure;
    const int status = sys::ExecuteAndWait(ptxas, {ptxas, architecture, input, "-o", output},
                                           std::nullopt, redirects, 0, 0, &failure);
    if (status == 0)
      return folder.read("kernels.cubin");
    if (status > 0)
      failure = expectedToOptional(folder.read("log")).value_or("");
    return createStringError(ptxas + " failed: " + StringRef(failure).split('\n').first);
  });
}

} // namespace tb::cuda
