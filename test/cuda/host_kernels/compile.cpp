#include "test/cuda/host_kernels/compile.h"

#include "compiler/codegen/llvm/link.h"
#include "test/cuda/host_kernels/abi.h"
#include "test/cuda/host_kernels/rewrite.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <stdexcept>

using namespace llvm;

namespace tb::test {
namespace {

/// The conversions that x86 code calls and that older libgcc lacks. A double goes through a float
/// that is rounded to odd, so that rounding twice gives the same as rounding once.
constexpr std::string_view kConversions = R"(
define hidden bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %nan = fcmp uno float %x, %x
  %result = select i1 %nan, i32 32767, i32 %rounded
  %narrow = trunc i32 %result to i16
  %value = bitcast i16 %narrow to bfloat
  ret bfloat %value
}

define internal float @tb.round_to_odd(double %x) {
  %nearest = fptrunc double %x to float
  %back = fpext float %nearest to double
  %inexact = fcmp one double %back, %x
  %back.bits = bitcast double %back to i64
  %x.bits = bitcast double %x to i64
  %larger = icmp ugt i64 %back.bits, %x.bits
  %away = and i1 %inexact, %larger
  %step = zext i1 %away to i32
  %sticky = zext i1 %inexact to i32
  %bits = bitcast float %nearest to i32
  %truncated = sub i32 %bits, %step
  %odd = or i32 %truncated, %sticky
  %value = bitcast i32 %odd to float
  ret float %value
}

define hidden bfloat @__truncdfbf2(double %x) {
  %odd = call float @tb.round_to_odd(double %x)
  %value = fptrunc float %odd to bfloat
  ret bfloat %value
}

define hidden half @__truncdfhf2(double %x) {
  %odd = call float @tb.round_to_odd(double %x)
  %value = fptrunc float %odd to half
  ret half %value
}
)";

void verify(const Module& module) {
  std::string problems;
  raw_string_ostream stream(problems);
  if (verifyModule(module, &stream))
    throw std::runtime_error("invalid IR: " + problems);
}

std::unique_ptr<Module> parse(std::string_view ir, LLVMContext& context) {
  std::string source = std::string(ir).append(kConversions);
  SMDiagnostic error;
  std::unique_ptr<Module> module = parseAssemblyString(source, error, context);
  if (!module)
    throw std::runtime_error(
        ("invalid IR at line " + Twine(error.getLineNo()) + ": " + error.getMessage()).str());
  verify(*module);
  if (module->getTargetTriple().getArch() != Triple::nvptx64)
    throw std::runtime_error("the IR is not for nvptx64");
  return module;
}

/// Does not optimize: the hooks take most of the running time anyway, and compiling is far faster.
std::unique_ptr<TargetMachine> makeHostMachine() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  const Target* target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    throw std::runtime_error(error);
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, "x86-64-v3", "", TargetOptions(), Reloc::PIC_, std::nullopt, CodeGenOptLevel::None));
}

/// Address spaces stay as they are: to x86 they are all ordinary memory.
void rewriteForHost(Module& module, const TargetMachine& machine) {
  StripDebugInfo(module);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  auto* hooksType =
      ArrayType::get(PointerType::get(module.getContext(), 0), sizeof(abi::Hooks) / sizeof(void*));
  module.getOrInsertGlobal(abi::kHooksSymbol, hooksType)
      ->setInitializer(Constant::getNullValue(hooksType));

  for (Function& function : module) {
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
    instrumentAccesses(function);
  }
  exportVariables(module);
  exportKernels(module);
  lowerIntrinsics(module);
  verify(module);
}

std::string emitObject(Module& module, TargetMachine& machine) {
  SmallString<0> object;
  raw_svector_ostream stream(object);
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile))
    throw std::runtime_error("LLVM cannot emit objects for the host");
  passes.run(module);
  return std::string(object);
}

} // namespace

std::string compileKernelsForHost(std::string_view nvvmIr) {
  LLVMContext context;
  std::unique_ptr<Module> module = parse(nvvmIr, context);
  std::unique_ptr<TargetMachine> machine = makeHostMachine();
  rewriteForHost(*module, *machine);
  Expected<std::string> library = cpu::linkSharedObject({emitObject(*module, *machine)});
  if (!library)
    throw std::runtime_error(toString(library.takeError()));
  return std::move(*library);
}

} // namespace tb::test
