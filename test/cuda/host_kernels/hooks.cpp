#include "test/cuda/host_kernels/abi.h"
#include "test/cuda/host_kernels/rewrite.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace tb::test {

Value* callHook(IRBuilder<>& builder, size_t offset, Type* result, ArrayRef<Value*> arguments) {
  SmallVector<Value*> values;
  SmallVector<Type*> types;
  for (Value* argument : arguments) {
    bool isInteger = argument->getType()->isIntegerTy();
    values.push_back(isInteger ? builder.CreateZExt(argument, builder.getInt64Ty()) : argument);
    types.push_back(values.back()->getType());
  }
  Value* hooks = builder.GetInsertBlock()->getModule()->getNamedGlobal(abi::kHooksSymbol);
  Value* hook = builder.CreateLoad(builder.getPtrTy(),
                                   builder.CreateConstGEP1_64(builder.getInt8Ty(), hooks, offset));
  return builder.CreateCall(FunctionType::get(result, types, /*isVarArg=*/false), hook, values);
}

} // namespace tb::test
