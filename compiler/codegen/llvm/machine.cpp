#include "compiler/codegen/llvm/machine.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace tb {
namespace {

/// Emitters vectorise, unroll and inline for themselves, so only scalar clean-up is left to do.
constexpr StringLiteral kCleanUp =
    "globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse,adce)";

const Target& findTarget(const Triple& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  std::string error;
  const Target* target = TargetRegistry::lookupTarget(triple, error);
  assert(target && "the target was just registered");
  return *target;
}

std::string emit(Module& module, TargetMachine& machine, CodeGenFileType type) {
  SmallString<0> bytes;
  {
    raw_svector_ostream stream(bytes);
    legacy::PassManager passes;
    [[maybe_unused]] bool unsupported = machine.addPassesToEmitFile(passes, stream, nullptr, type);
    assert(!unsupported && "only x86 has objects");
    passes.run(module);
  }
  return std::string(bytes);
}

} // namespace

Machine::Machine(StringRef triple, StringRef processor, StringRef features) {
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Standard;
  machine_.reset(findTarget(Triple(triple))
                     .createTargetMachine(Triple(triple), processor, features, options, Reloc::PIC_,
                                          CodeModel::Small, CodeGenOptLevel::Default));
}

Machine::~Machine() = default;

void Machine::optimize(Module& module) {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  for (Function& function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", machine_->getTargetCPU());
    function.setDoesNotThrow();
  }
  runPasses(module, kCleanUp);
}

void Machine::runPasses(Module& module, StringRef passes) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine_.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);

  ModulePassManager manager;
  cantFail(builder.parsePassPipeline(manager, passes));
  manager.run(module, modules);
}

std::string Machine::emitObject(Module& module) {
  return emit(module, *machine_, CodeGenFileType::ObjectFile);
}

std::string Machine::emitAssembly(Module& module) {
  return emit(module, *machine_, CodeGenFileType::AssemblyFile);
}

std::string toText(const Module& module) {
  std::string text;
  raw_string_ostream(text) << module;
  return text;
}

} // namespace tb
