// One emitter for each kind of hero. An emitter maps threads to elements.

#pragma once

#include "compiler/codegen/cuda/thread_builder.h"

#include <memory>

namespace tb::cuda {

class Emitter {
public:
  virtual ~Emitter() = default;

  virtual int64_t lanes() const = 0;
  /// The blocks of each phase. A phase ends before the next begins, and `emit` is called for each.
  virtual llvm::SmallVector<int64_t> phaseBlocks() const = 0;
  /// Of the memory through which several phases pass values on.
  virtual int64_t workspaceBytes() const { return 0; }
  virtual void emit(ThreadBuilder& thread) const = 0;
};

std::unique_ptr<Emitter> createLoopEmitter(FusionOp fusion, const GpuLevel& level);
std::unique_ptr<Emitter> createReductionEmitter(FusionOp fusion, ReduceOp reduce,
                                                const GpuLevel& level);
/// For a fusion with no hero. Null unless it moves the innermost axis of what it writes.
std::unique_ptr<Emitter> createTransposeEmitter(FusionOp fusion);
std::unique_ptr<Emitter> createScatterEmitter(FusionOp fusion, ScatterAddOp scatter,
                                              const GpuLevel& level);
std::unique_ptr<Emitter> createTopKEmitter(TopKOp topK);
std::unique_ptr<Emitter> createLargestEmitter(LargestOp largest);
std::unique_ptr<Emitter> createAddAtEmitter(AddAtOp op);

/// The size of the last axis that is longer than 1, or else 1.
inline int64_t innermostSize(llvm::ArrayRef<int64_t> shape) {
  for (int64_t size : llvm::reverse(shape))
    if (size > 1)
      return size;
  return 1;
}

} // namespace tb::cuda
