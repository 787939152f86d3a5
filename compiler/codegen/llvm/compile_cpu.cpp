#include "compiler/codegen/llvm/compile_cpu.h"

#include "compiler/codegen/llvm/expand_math.h"
#include "compiler/codegen/llvm/lower_to_llvm.h"
#include "compiler/codegen/llvm/machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Threading.h"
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
                                   function_ref<std::string(Machine&, llvm::Module&)> emit) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered = lowerToLlvm(module, context, expandMath);
  if (!lowered)
    return failure();
  // x86-64-v4 prefers 256-bit vectors, and would split wider ones in two.
  const std::string vectorBits = std::to_string(level.vectorBytes * 8);
  for (llvm::Function& function : *lowered) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
  }
  Machine machine("x86_64-unknown-linux-gnu", StringRef(level.name).split('+').first,
                  level.name == kAvx512Bf16.name ? "+avx512bf16" : "");
  machine.optimize(*lowered);
  return emit(machine, *lowered);
}

} // namespace

FailureOr<std::vector<std::string>> compileToObjects(ModuleOp module, const CpuLevel& level) {
  std::vector<OwningOpRef<ModuleOp>> shards = split(module);
  std::vector<std::string> objects(shards.size());
  auto compileShard = [&](size_t index) {
    OwningOpRef<ModuleOp> shard = std::move(shards[index]);
    FailureOr<std::string> object = compileWith(*shard, level, std::mem_fn(&Machine::emitObject));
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
  return compileWith(module, level,
                     [](Machine&, llvm::Module& optimized) { return toText(optimized); });
}

FailureOr<std::string> compileToAssembly(ModuleOp module, const CpuLevel& level) {
  return compileWith(module, level, std::mem_fn(&Machine::emitAssembly));
}

} // namespace tb::cpu
