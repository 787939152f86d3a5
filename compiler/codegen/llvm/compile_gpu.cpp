#include "compiler/codegen/llvm/compile_gpu.h"

#include "compiler/codegen/cuda/gpu_ops.h"
#include "compiler/codegen/llvm/lower_to_llvm.h"
#include "compiler/codegen/llvm/machine.h"

#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tb::cuda {
namespace {

/// libdevice asks by `__nvvm_reflect` which GPU it is on, and drops the other branches.
constexpr StringLiteral kInlineLibdevice =
    "nvvm-reflect,always-inline,globaldce,function(sroa,early-cse,simplifycfg)";

LogicalResult linkLibdevice(llvm::Module& module, const Toolkit& toolkit, Location loc) {
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(toolkit.libdevice, problem, module.getContext());
  if (!library)
    return emitError(loc) << "cannot read " << toolkit.libdevice << ": " << problem.getMessage();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return emitError(loc) << "cannot link " << toolkit.libdevice;
  for (llvm::Function& function : module)
    if (!function.isDeclaration() && function.getCallingConv() != llvm::CallingConv::PTX_Kernel)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  return success();
}

FailureOr<std::string>
compileWith(ModuleOp module, const GpuLevel& level,
            function_ref<FailureOr<std::string>(Machine&, llvm::Module&)> emit) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered = lowerToLlvm(module, context, lowerGpuOps);
  if (!lowered)
    return failure();
  // The declarations do not say that these only compute, which keeps loads from moving past them.
  for (llvm::Function& function : *lowered) {
    if (!function.getName().starts_with("__nv_"))
      continue;
    function.setDoesNotAccessMemory();
    function.setDoesNotThrow();
    function.setWillReturn();
  }
  Machine machine("nvptx64-nvidia-cuda", "sm_" + std::to_string(level.capability));
  machine.optimize(*lowered);
  return emit(machine, *lowered);
}

} // namespace

FailureOr<std::string> compileToLlvmText(ModuleOp module, const GpuLevel& level) {
  return compileWith(module, level,
                     [](Machine&, llvm::Module& optimized) { return toText(optimized); });
}

FailureOr<std::string> compileToPtx(ModuleOp module, const GpuLevel& level,
                                    const Toolkit& toolkit) {
  return compileWith(module, level,
                     [&](Machine& machine, llvm::Module& kernels) -> FailureOr<std::string> {
                       if (failed(linkLibdevice(kernels, toolkit, module.getLoc())))
                         return failure();
                       machine.runPasses(kernels, kInlineLibdevice);
                       return machine.emitAssembly(kernels);
                     });
}

} // namespace tb::cuda
