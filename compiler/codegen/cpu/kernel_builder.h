// What all CPU emitters share: the calling convention, scratch memory, and loops over blocks.

#pragma once

#include "compiler/codegen/common/element_emitter.h"
#include "compiler/codegen/cpu/emit_kernel.h"

namespace tb::cpu {

/// A few microseconds of simple work, which hides the cost of claiming a task.
inline constexpr int64_t kElementsPerTask = 32 << 10;

/// An axis of `size` elements, cut into blocks of which only the last may be short.
struct Blocks {
  int64_t size = 1;
  int64_t blockSize = 1;

  /// Blocks as equal as they can be, of at most `limit` elements but a multiple of `unit`.
  static Blocks atMost(int64_t size, int64_t limit, int64_t unit = 1);
  int64_t count() const { return llvm::divideCeilSigned(size, blockSize); }
  /// The size of the largest block.
  int64_t largest() const { return std::min(size, blockSize); }
};

/// One of the blocks, chosen at run time.
struct Block {
  Blocks blocks;
  mlir::Value begin;
  mlir::Value end;
  mlir::Value length;
};

class KernelBuilder {
public:
  using Value = mlir::Value;
  using VectorBody = llvm::function_ref<void(Coord at, Value mask)>;

  KernelBuilder(FusionOp fusion, llvm::StringRef name, const CpuLevel& level,
                mlir::ModuleOp module);

  FusionOp fusion() const { return fusion_; }
  const CpuLevel& level() const { return level_; }
  CodeBuilder& code() { return code_; }
  CoordMath& math() { return math_; }
  KernelInfo& info() { return info_; }

  /// Adds a parallel loop with a task for each index of `grid`, and passes that index to `body`.
  void addPhase(llvm::ArrayRef<int64_t> grid, llvm::function_ref<void(llvm::ArrayRef<Value>)> body);

  /// Reserves memory that all tasks and phases share. Returns what `workspace` takes.
  int64_t reserveWorkspace(mlir::Type element, int64_t count);

  // The rest is for the body of a phase.

  /// The elements of a tensor of the fusion's region.
  Value evaluate(Value tensor, Point& point, Prefetch prefetch = Prefetch::GatheredRows) {
    return ElementEmitter(code_, operands_, prefetch).emit(tensor, point);
  }
  /// Where a tensor of the region lies that is an operand, or a reshape of one.
  Value addressOf(Value tensor) const;
  Value result(unsigned number) const { return results_[number]; }
  Value workspace(int64_t offset);
  /// Memory of the task's own. It starts with whatever the last task left there.
  Value allocateScratch(mlir::Type element, int64_t count);
  /// The address of a constant array of i32.
  Value table(llvm::ArrayRef<int32_t> values);
  /// An entry of such an array, as an index.
  Value lookUp(Value table, Value entry);
  /// Calls the module's helper `name`, which `define` builds from its parameters on first use.
  void callHelper(llvm::StringRef name, llvm::ArrayRef<Value> arguments,
                  llvm::function_ref<void(llvm::ArrayRef<Value>)> define);

  Block block(const Blocks& blocks, Value number);
  Block whole(int64_t size) { return block({size, size}, code_.index(0)); }
  void forEach(const Block& block, llvm::function_ref<void(Value)> body) {
    code_.loop(block.begin, block.end, 1, body);
  }
  /// Covers the block with vectors. Only the axis's ragged end has a mask, so blocks must be whole
  /// vectors long. An axis of one element has a uniform coordinate.
  void forEachVector(const Block& block, VectorBody body);

  /// `at` is uniform or contiguous.
  Value load(Value pointer, mlir::Type element, const Coord& at, Value mask);
  void store(Value pointer, const Coord& at, Value value, Value mask);

private:
  void addFunction(llvm::StringRef name, mlir::TypeRange parameters, bool isPublic,
                   llvm::function_ref<void(llvm::ArrayRef<Value>)> body);

  FusionOp fusion_;
  std::string name_;
  CpuLevel level_;
  mlir::ModuleOp module_;
  CodeBuilder code_;
  CoordMath math_;
  KernelInfo info_;
  int64_t tables_ = 0;

  // Of the phase being built.
  llvm::SmallVector<Value> operands_;
  llvm::SmallVector<Value> results_;
  Value scratch_;
  Value workspace_;
  int64_t scratchUsed_ = 0;
};

} // namespace tb::cpu
