#include "compiler/codegen/llvm/cpu_compiler.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace tb::cpu {
namespace {

constexpr StringLiteral kTriple = "x86_64-unknown-linux-gnu";

/// Emitters vectorise, unroll and inline for themselves, so only scalar clean-up is left to do.
constexpr StringLiteral kPasses =
    "globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse,adce)";

const Target& x86Target() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  std::string error;
  const Target* target = TargetRegistry::lookupTarget(Triple(kTriple), error);
  assert(target && "the target was just registered");
  return *target;
}

void runPasses(Module& module, TargetMachine& machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);

  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

std::string emit(Module& module, TargetMachine& machine, CodeGenFileType type) {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  [[maybe_unused]] bool unsupported = machine.addPassesToEmitFile(passes, stream, nullptr, type);
  assert(!unsupported && "x86 has both objects and assembly");
  passes.run(module);
  return std::string(bytes);
}

} // namespace

CpuCompiler::CpuCompiler(const CpuLevel& level) : level_(level) {
  // A multiply and an add are fused only where an emitter has asked for it, with vector.fma.
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Standard;
  machine_.reset(x86Target().createTargetMachine(Triple(kTriple), level.name, "", options,
                                                 Reloc::PIC_, CodeModel::Small,
                                                 CodeGenOptLevel::Default));
}

CpuCompiler::~CpuCompiler() = default;

void CpuCompiler::optimize(Module& module) {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  // x86-64-v4 prefers 256-bit vectors, and would split wider ones in two.
  const std::string vectorBits = std::to_string(level_.vectorBytes * 8);
  for (Function& function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", level_.name);
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    function.setDoesNotThrow();
  }
  runPasses(module, *machine_);
}

std::string CpuCompiler::emitObject(Module& module) {
  return emit(module, *machine_, CodeGenFileType::ObjectFile);
}

std::string CpuCompiler::emitAssembly(Module& module) {
  return emit(module, *machine_, CodeGenFileType::AssemblyFile);
}

} // namespace tb::cpu
