// What all GPU emitters share: one thread's view of a fusion.

#pragma once

#include "compiler/codegen/common/element_emitter.h"
#include "compiler/codegen/cuda/gpu_level.h"
#include "compiler/codegen/cuda/gpu_ops.h"

namespace tb::cuda {

/// No tensor has 2^31 elements, and a GPU divides 64-bit numbers several times more slowly.
inline constexpr unsigned kIndexBits = 32;

/// How many neighbouring elements a thread takes: 16 bytes of the narrowest float in memory, or
/// else the most that divide `run`, so that no access needs a mask.
int64_t chooseLanes(FusionOp fusion, int64_t run);

/// How many vectors a thread reads before it writes any, for the memory to stay busy, as far as
/// registers allow.
int64_t vectorsInFlight(FusionOp fusion);

class ThreadBuilder {
public:
  using Value = mlir::Value;

  /// Adds code where `kernel` would. `pointers` are to the operands, then to the results, and
  /// then, if there are several phases, to the workspace.
  ThreadBuilder(CodeBuilder& kernel, FusionOp fusion, int64_t lanes, size_t phase, Value block,
                llvm::ArrayRef<Value> pointers);

  CodeBuilder& code() { return code_; }
  CoordMath& math() { return math_; }

  size_t phase() const { return phase_; }
  /// Counts from the first block of the fusion, which need not be the first of the launch.
  Value block() const { return block_; }
  /// Counts within the block.
  Value thread() { return threadIndex(code_); }
  Value threadInGrid() { return code_.add(code_.mul(block_, kBlockThreads), thread()); }
  Value threadInWarp() { return code_.rem(thread(), kWarpThreads); }
  Value warpInGrid() {
    return code_.add(code_.mul(block_, kWarpsPerBlock), code_.div(thread(), kWarpThreads));
  }

  /// The elements of vector `number` of an axis.
  Coord vectorAt(Value number);
  /// `value` as a vector, unless a thread takes single elements.
  Value inAllLanes(Value value) { return code_.lanes() > 1 ? code_.spread(value) : value; }

  /// The elements of a tensor of the fusion's region.
  Value evaluate(Value tensor, Point& point);

  /// Stores the results that are not reductions at `points`, which have positions. All that they
  /// and the reductions need is read first, since a result may overwrite an operand.
  void writeResults(llvm::MutableArrayRef<Point> points);

  Value result(unsigned number) const { return pointers_[operandCount_ + number]; }
  /// It is aligned as a tensor is, and starts with whatever the last kernel left there.
  Value workspace() const { return pointers_[operandCount_ + fusion_->getNumResults()]; }

  /// `at` is uniform or contiguous.
  Value load(Value pointer, mlir::Type element, const Coord& at);
  void store(Value pointer, const Coord& at, Value value);

  /// A local variable, and its present value.
  struct Variable {
    Value address;
    mlir::Type type;
  };
  Variable variable(Value initial) { return {code_.local(initial), initial.getType()}; }
  Value get(const Variable& variable);
  void set(const Variable& variable, Value value) { code_.store(variable.address, value); }

private:
  CodeBuilder code_;
  CoordMath math_;
  FusionOp fusion_;
  size_t phase_;
  Value block_;
  llvm::SmallVector<Value> pointers_;
  unsigned operandCount_;
};

} // namespace tb::cuda
