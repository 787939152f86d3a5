#include "test/cuda/host_kernels/abi.h"
#include "test/cuda/host_kernels/rewrite.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

#include <stdexcept>

using namespace llvm;

namespace tb::test {
namespace {

bool isOnStack(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, /*LI=*/nullptr, /*MaxLookup=*/0);
  return all_of(objects, IsaPred<AllocaInst>);
}

Value* checkAccess(IRBuilder<>& builder, Value* pointer, Value* bytes, Value* alignment,
                   bool isWrite) {
  return callHook(builder, offsetof(abi::Hooks, access), pointer->getType(),
                  {pointer, bytes, alignment, builder.getInt64(isWrite)});
}

void redirect(Use& pointer, Value* bytes, MaybeAlign alignment, bool isWrite) {
  if (isOnStack(pointer))
    return;
  IRBuilder<> builder(cast<Instruction>(pointer.getUser()));
  pointer.set(checkAccess(builder, pointer, bytes, builder.getInt64(alignment.valueOrOne().value()),
                          isWrite));
}

template <typename Access>
void instrumentPlain(Access& access) {
  uint64_t bytes = access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
  redirect(access.getOperandUse(Access::getPointerOperandIndex()),
           ConstantInt::get(Type::getInt64Ty(access.getContext()), bytes), access.getAlign(),
           isa<StoreInst>(access));
  access.setAlignment(Align(1));
}

void instrumentBulk(MemIntrinsic& call) {
  if (auto* transfer = dyn_cast<MemTransferInst>(&call)) {
    redirect(transfer->getRawSourceUse(), call.getLength(), transfer->getSourceAlign(), false);
    transfer->setSourceAlignment(Align(1));
  }
  redirect(call.getRawDestUse(), call.getLength(), call.getDestAlign(), true);
  call.setDestAlignment(Align(1));
}

Value* copyToStack(IRBuilder<>& builder, Value* value) {
  BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  Value* slot = IRBuilder<>(&entry, entry.begin()).CreateAlloca(value->getType());
  builder.CreateStore(value, slot);
  return slot;
}

/// Replaces a masked load, store, gather or scatter.
void instrumentMasked(IntrinsicInst& call, bool isWrite) {
  unsigned pointerIndex = isWrite ? 1 : 0;
  Value* pointers = call.getArgOperand(pointerIndex);
  Value* values = call.getArgOperand(isWrite ? 0 : 2);
  auto* type = cast<FixedVectorType>(values->getType());
  unsigned lanes = type->getNumElements();
  uint64_t bits = call.getDataLayout().getTypeSizeInBits(type->getElementType());
  if (bits % 8 != 0 || lanes > 64)
    throw std::runtime_error("unsupported vector in " + call.getCalledFunction()->getName().str());

  IRBuilder<> builder(&call);
  Value* mask =
      builder.CreateBitCast(call.getArgOperand(pointerIndex + 1), builder.getIntNTy(lanes));
  uint64_t alignment = call.getParamAlign(pointerIndex).valueOrOne().value();
  if (!pointers->getType()->isVectorTy()) {
    if (isOnStack(pointers))
      return;
    // The claim is about the vector's start, and binds only if some lane is on.
    checkAccess(builder, pointers, builder.getInt64(0),
                builder.CreateSelect(builder.CreateIsNull(mask), builder.getInt64(1),
                                     builder.getInt64(alignment)),
                isWrite);
    alignment = 1;
    Value* steps = builder.CreateStepVector(FixedVectorType::get(builder.getInt64Ty(), lanes));
    pointers = builder.CreateGEP(type->getElementType(), pointers, steps);
  }
  Value* slot = copyToStack(builder, values);
  callHook(builder, offsetof(abi::Hooks, accessLanes), builder.getVoidTy(),
           {copyToStack(builder, pointers), slot, mask, builder.getInt64(bits / 8),
            builder.getInt64(alignment), builder.getInt64(isWrite)});
  if (!isWrite)
    call.replaceAllUsesWith(builder.CreateLoad(type, slot));
  call.eraseFromParent();
}

void instrumentIntrinsic(IntrinsicInst& call) {
  switch (call.getIntrinsicID()) {
  case Intrinsic::masked_load:
  case Intrinsic::masked_gather:
    return instrumentMasked(call, /*isWrite=*/false);
  case Intrinsic::masked_store:
  case Intrinsic::masked_scatter:
    return instrumentMasked(call, /*isWrite=*/true);
  default:
    auto isPointer = [](const Use& use) { return use->getType()->isPtrOrPtrVectorTy(); };
    if (any_of(call.args(), isPointer) && call.mayReadOrWriteMemory() &&
        !call.isAssumeLikeIntrinsic())
      throw std::runtime_error("cannot instrument " + call.getCalledFunction()->getName().str());
  }
}

} // namespace

void instrumentAccesses(Function& function) {
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function)))) {
    if (instruction->isAtomic())
      throw std::runtime_error("cannot instrument the atomics in " + function.getName().str());
    if (auto* load = dyn_cast<LoadInst>(instruction))
      instrumentPlain(*load);
    else if (auto* store = dyn_cast<StoreInst>(instruction))
      instrumentPlain(*store);
    else if (auto* bulk = dyn_cast<MemIntrinsic>(instruction))
      instrumentBulk(*bulk);
    else if (auto* call = dyn_cast<IntrinsicInst>(instruction))
      instrumentIntrinsic(*call);
  }
}

} // namespace tb::test
