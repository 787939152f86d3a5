#include "compiler/codegen/llvm/compile_module.h"

#include "compiler/codegen/llvm/cpu_compiler.h"
#include "compiler/codegen/llvm/lower_to_llvm.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/IR/Verifier.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// A shard costs some milliseconds to set up, and bounds the memory that a thread holds.
constexpr size_t kFunctionsPerShard = 32;

/// Moves the functions of `module` into several modules. A helper gets external linkage and is
/// defined in just one of them, so it is compiled once. Constant tables are copied.
std::vector<OwningOpRef<ModuleOp>> split(ModuleOp module) {
  SmallVector<func::FuncOp> functions;
  SmallVector<Operation*> shared;
  for (Operation& op : module) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (function && !function.isExternal())
      functions.push_back(function);
    else
      shared.push_back(&op);
  }
  for (func::FuncOp function : functions)
    function->removeAttr("llvm.linkage");

  std::vector<OwningOpRef<ModuleOp>> shards(1 + functions.size() / kFunctionsPerShard);
  for (auto [shardIndex, shard] : llvm::enumerate(shards)) {
    shard = ModuleOp::create(module.getLoc());
    for (Operation* op : shared)
      shard->push_back(op->clone());
    for (auto [index, function] : llvm::enumerate(functions)) {
      if (index % shards.size() == shardIndex)
        function->moveBefore(shard->getBody(), shard->getBody()->end());
      else if (function.isPrivate())
        shard->push_back(function.cloneWithoutRegions());
    }
  }
  return shards;
}

FailureOr<std::string> compileWith(ModuleOp module, const CpuLevel& level,
                                   function_ref<std::string(CpuCompiler&, llvm::Module&)> emit) {
  if (failed(verify(module)))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered = lowerToLlvm(module, context);
  if (!lowered)
    return failure();
  CpuCompiler compiler(level);
  compiler.optimize(*lowered);
  return emit(compiler, *lowered);
}

} // namespace

FailureOr<std::vector<std::string>> compileToObjects(ModuleOp module, const CpuLevel& level) {
  std::vector<OwningOpRef<ModuleOp>> shards = split(module);
  std::vector<std::string> objects(shards.size());
  auto compileShard = [&](size_t index) {
    OwningOpRef<ModuleOp> shard = std::move(shards[index]);
    FailureOr<std::string> object =
        compileWith(*shard, level, std::mem_fn(&CpuCompiler::emitObject));
    if (failed(object))
      return failure();
    objects[index] = std::move(*object);
    return success();
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, shards.size(), compileShard)))
    return failure();
  return objects;
}

FailureOr<std::string> compileToLlvmText(ModuleOp module, const CpuLevel& level) {
  return compileWith(module, level, [](CpuCompiler&, llvm::Module& optimized) {
    std::string text;
    llvm::raw_string_ostream(text) << optimized;
    return text;
  });
}

FailureOr<std::string> compileToAssembly(ModuleOp module, const CpuLevel& level) {
  return compileWith(module, level, std::mem_fn(&CpuCompiler::emitAssembly));
}

} // namespace tb::cpu
