#pragma once

#include "test/cuda/device/memory.h"

namespace tb::stand_in {

/// A coroutine with a stack of its own. Unlike swapcontext, a switch makes no system call.
class Fiber {
public:
  Fiber();

  /// Makes the next `resume` call `entry`, which must never return. Whatever was on the stack is
  /// dropped without unwinding.
  void reset(void (*entry)());

  /// Runs the fiber until it suspends itself.
  void resume();
  void suspend();

private:
  Pages stack_;
  std::byte* top_;
  void* stackPointer_ = nullptr;
  void* callerStackPointer_ = nullptr;
};

} // namespace tb::stand_in
