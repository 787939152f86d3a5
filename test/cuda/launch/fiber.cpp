#include "test/cuda/launch/fiber.h"

#include <sys/mman.h>

namespace tb::stand_in {
namespace {

/// Unoptimized kernels have large frames. Only the pages that they use cost anything.
constexpr size_t kStackBytes = 1 << 20;

/// The registers that a call preserves on x86-64.
constexpr int kSavedRegisters = 6;

[[gnu::naked, gnu::noinline]] void switchStacks(void** save, void* load) {
  asm(R"(
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
  )");
}

/// Stacks that all began at one offset in their pages would compete for the same cache sets.
size_t nextStagger() {
  static size_t fibers = 0;
  return fibers++ % 61 * 320;
}

} // namespace

Fiber::Fiber() : stack_(mapPages(kStackBytes)), top_(stack_.get() + kStackBytes - nextStagger()) {
  mprotect(stack_.get(), kPageBytes, PROT_NONE);
}

void Fiber::reset(void (*entry)()) {
  // As if `entry` had been called from address 0, and the fiber had switched away at once.
  auto* top = reinterpret_cast<Address*>(top_);
  top[-1] = 0;
  top[-2] = reinterpret_cast<Address>(entry);
  stackPointer_ = top - 2 - kSavedRegisters;
}

void Fiber::resume() { switchStacks(&callerStackPointer_, stackPointer_); }

void Fiber::suspend() { switchStacks(&stackPointer_, callerStackPointer_); }

} // namespace tb::stand_in
