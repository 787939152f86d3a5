#include "test/cuda/host_kernels/abi.h"
#include "test/cuda/host_kernels/rewrite.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/Module.h"

#include <stdexcept>

using namespace llvm;

namespace tb::test {
namespace {

std::optional<abi::Register> registerOf(StringRef name) {
  return StringSwitch<std::optional<abi::Register>>(name)
      .Case("read.ptx.sreg.tid.x", abi::Register::Thread)
      .Case("read.ptx.sreg.ctaid.x", abi::Register::Block)
      .Case("read.ptx.sreg.ntid.x", abi::Register::Threads)
      .Case("read.ptx.sreg.nctaid.x", abi::Register::Blocks)
      .Default(std::nullopt);
}

std::optional<abi::Meeting> meetingOf(StringRef name) {
  return StringSwitch<std::optional<abi::Meeting>>(name)
      .Case("barrier.cta.sync.aligned.all", abi::Meeting::Barrier)
      .Case("vote.ballot.sync", abi::Meeting::Ballot)
      .StartsWith("shfl.sync.bfly.", abi::Meeting::Butterfly)
      .StartsWith("shfl.sync.idx.", abi::Meeting::Indexed)
      .StartsWith("shfl.sync.down.", abi::Meeting::Down)
      .StartsWith("shfl.sync.up.", abi::Meeting::Up)
      .Default(std::nullopt);
}

Value* lowerRegister(IRBuilder<>& builder, abi::Register which) {
  Value* value = callHook(builder, offsetof(abi::Hooks, readRegister), builder.getInt64Ty(),
                          {builder.getInt64(static_cast<uint64_t>(which))});
  return builder.CreateTrunc(value, builder.getInt32Ty());
}

Value* lowerMeeting(IRBuilder<>& builder, CallInst& call, abi::Meeting meeting, uint64_t site) {
  SmallVector<Value*> arguments = {builder.getInt64(site),
                                   builder.getInt64(static_cast<uint64_t>(meeting))};
  for (Value* operand : call.args())
    arguments.push_back(builder.CreateZExtOrBitCast(operand, builder.getInt32Ty()));
  arguments.resize(6, builder.getInt64(0));
  Value* result = callHook(builder, offsetof(abi::Hooks, meet), builder.getInt64Ty(), arguments);
  if (meeting == abi::Meeting::Barrier)
    return nullptr;

  Value* bits = builder.CreateTrunc(result, builder.getInt32Ty());
  auto* pair = dyn_cast<StructType>(call.getType());
  if (!pair)
    return builder.CreateBitCast(bits, call.getType());
  Value* value = builder.CreateBitCast(bits, pair->getElementType(0));
  Value* inRange = builder.CreateIsNotNull(builder.CreateLShr(result, 32));
  return builder.CreateInsertValue(builder.CreateInsertValue(PoisonValue::get(pair), value, 0),
                                   inRange, 1);
}

} // namespace

void lowerIntrinsics(Module& module) {
  uint64_t sites = 0;
  for (Function& function : module) {
    StringRef name = function.getName();
    if (function.isDeclaration() && name.consume_front("__nv_")) {
      function.setName(name.str());
      continue;
    }
    if (!name.consume_front("llvm.nvvm."))
      continue;
    for (User* user : make_early_inc_range(function.users())) {
      auto& call = *cast<CallInst>(user);
      IRBuilder<> builder(&call);
      Value* result = nullptr;
      if (std::optional<abi::Register> which = registerOf(name))
        result = lowerRegister(builder, *which);
      else if (std::optional<abi::Meeting> meeting = meetingOf(name))
        result = lowerMeeting(builder, call, *meeting, ++sites);
      else
        throw std::runtime_error("the host has no " + function.getName().str());
      if (result)
        call.replaceAllUsesWith(result);
      call.eraseFromParent();
    }
  }
}

} // namespace tb::test
