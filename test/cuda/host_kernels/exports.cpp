#include "test/cuda/host_kernels/abi.h"
#include "test/cuda/host_kernels/rewrite.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

#include <stdexcept>

using namespace llvm;

namespace tb::test {
namespace {

constexpr unsigned kSharedAddressSpace = 3;
constexpr uint64_t kMaxThreads = 1024;

Constant* makeWord(Module& module, uint64_t value) {
  return ConstantInt::get(Type::getInt64Ty(module.getContext()), value);
}

GlobalVariable* makeConstant(Module& module, Constant* value) {
  return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                            GlobalValue::PrivateLinkage, value);
}

Constant* makeString(Module& module, StringRef string) {
  return makeConstant(module, ConstantDataArray::getString(module.getContext(), string));
}

/// Exports the fields of an array of structs, and a null name to end it.
void exportTable(Module& module, StringRef symbol, SmallVector<Constant*> fields) {
  fields.push_back(makeWord(module, 0));
  GlobalVariable* table = makeConstant(module, ConstantStruct::getAnon(fields));
  table->setLinkage(GlobalValue::ExternalLinkage);
  table->setDSOLocal(false);
  table->setName(symbol);
}

uint64_t maxThreadsOf(const Function& kernel) {
  for (StringRef key : {"nvvm.reqntid", "nvvm.maxntid"}) {
    uint64_t threads = 0;
    if (!kernel.getFnAttribute(key).getValueAsString().split(',').first.getAsInteger(10, threads))
      return threads;
  }
  return kMaxThreads;
}

/// Whether the kernel may reach a barrier, a shuffle or a vote.
bool hasMeetings(const Function& kernel) {
  return any_of(instructions(kernel), [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    const Function* callee = call ? call->getCalledFunction() : nullptr;
    return callee && (!callee->isDeclaration() || (callee->isIntrinsic() && call->isConvergent()));
  });
}

std::string describeParameters(const Function& kernel) {
  std::string parameters;
  for (const Argument& parameter : kernel.args()) {
    if (!parameter.getType()->isPointerTy() || parameter.hasByValAttr())
      throw std::runtime_error(kernel.getName().str() + " has a parameter that is not a pointer");
    parameters += parameter.hasNoAliasAttr() ? abi::kNoAlias : '-';
  }
  return parameters;
}

/// Moves the kernel's body into a function that takes its arguments as an array.
Function* takeBody(Function& kernel) {
  IRBuilder<> builder(kernel.getContext());
  auto* type = FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, /*isVarArg=*/false);
  Function* body = Function::Create(type, GlobalValue::InternalLinkage,
                                    kernel.getName() + ".thread", kernel.getParent());
  body->splice(body->begin(), &kernel);
  builder.SetInsertPointPastAllocas(body);
  for (Argument& parameter : kernel.args()) {
    Value* slot =
        builder.CreateConstGEP1_64(builder.getPtrTy(), body->getArg(0), parameter.getArgNo());
    parameter.replaceAllUsesWith(builder.CreateLoad(parameter.getType(), slot));
  }
  return body;
}

} // namespace

void exportVariables(Module& module) {
  SmallVector<Constant*> fields;
  uint64_t tag = abi::kFirstVariableTag;
  for (GlobalVariable* global : to_vector(make_pointer_range(module.globals()))) {
    if (global->getName() == abi::kHooksSymbol || global->getName().starts_with("llvm."))
      continue;
    bool isShared = global->getAddressSpace() == kSharedAddressSpace;
    if (!global->hasInitializer() || (!isShared && !global->isConstant()))
      throw std::runtime_error(global->getName().str() + " is neither static shared nor constant");

    const DataLayout& layout = module.getDataLayout();
    Type* type = global->getValueType();
    uint64_t alignment = layout.getValueOrABITypeAlignment(global->getAlign(), type).value();
    fields.append({makeString(module, global->getName()),
                   isShared ? makeWord(module, 0) : makeConstant(module, global->getInitializer()),
                   makeWord(module, layout.getTypeAllocSize(type)), makeWord(module, alignment)});
    uint64_t address = (tag++ << abi::kTagShift) + abi::kVariableBase + alignment;
    global->replaceAllUsesWith(
        ConstantExpr::getIntToPtr(makeWord(module, address), global->getType()));
    global->eraseFromParent();
  }
  exportTable(module, abi::kVariablesSymbol, std::move(fields));
}

void exportKernels(Module& module) {
  SmallVector<Constant*> fields;
  for (Function* kernel : to_vector(make_pointer_range(module))) {
    if (kernel->getCallingConv() != CallingConv::PTX_Kernel || kernel->isDeclaration())
      continue;
    bool meets = hasMeetings(*kernel);
    Constant* parameters = makeString(module, describeParameters(*kernel));
    fields.append({makeString(module, kernel->getName()), takeBody(*kernel), parameters,
                   makeWord(module, maxThreadsOf(*kernel)), makeWord(module, meets)});
    kernel->eraseFromParent();
  }
  exportTable(module, abi::kKernelsSymbol, std::move(fields));
}

} // namespace tb::test
