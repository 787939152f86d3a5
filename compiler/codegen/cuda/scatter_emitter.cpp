// Emits `scatter_add`. A warp owns some rows of the result, and each of its threads a vector of
// columns. It reads all the indices, 32 at a time, and adds the updates that fall in its rows.
// No element has two writers, so there are no atomics, and the order of the sums is fixed.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/dialect/shapes.h"

using namespace mlir;

namespace tb::cuda {
namespace {

class ScatterEmitter final : public Emitter {
public:
  ScatterEmitter(FusionOp fusion, ScatterAddOp op, const GpuLevel& level)
      : element_(elementType(op)), updates_(op.getUpdates()), indices_(op.getIndices()),
        rowShape_(shapeOf(op).drop_front(op.getBatchRank() + 1)), rowSize_(elementCount(rowShape_)),
        rows_(shapeOf(op)[op.getBatchRank()]),
        batches_(elementCount(shapeOf(op).take_front(op.getBatchRank()))),
        updatesPerBatch_(elementCount(shapeOf(indices_)) / batches_),
        lanes_(chooseLanes(fusion, needsCoordinates(fusion) ? innermostSize(rowShape_) : rowSize_)),
        columnBlocks_(llvm::divideCeilSigned(rowSize_ / lanes_, kWarpThreads)),
        // Each warp reads the indices again, so there are only enough to fill the GPU.
        rowsPerWarp_(std::min(rows_, llvm::divideCeilSigned(rows_ * batches_ * columnBlocks_,
                                                            level.blocksToFill * kWarpsPerBlock))),
        grid_{batches_, llvm::divideCeilSigned(rows_, rowsPerWarp_), columnBlocks_} {}

  int64_t lanes() const override { return lanes_; }
  int64_t blocks() const override {
    return llvm::divideCeilSigned(elementCount(grid_), kWarpsPerBlock);
  }

  void emit(ThreadBuilder& thread) const override {
    CodeBuilder& code = thread.code();
    Value warp = thread.warpInGrid();
    code.when(code.below(warp, elementCount(grid_)), [&] { emitWarp(thread, warp); });
  }

private:
  void emitWarp(ThreadBuilder& thread, Value warp) const {
    CodeBuilder& code = thread.code();
    CoordMath& math = thread.math();
    Coords task = math.unflatten({warp}, grid_);
    Value firstRow = code.mul(task[1].base, rowsPerWarp_);
    Value ownedRows = code.min(code.sub(code.index(rows_), firstRow), rowsPerWarp_);
    Value vector = code.add(code.mul(task[2].base, kWarpThreads), thread.threadInWarp());
    Value hasColumns = code.below(vector, rowSize_ / lanes_);
    Coord column = thread.vectorAt(vector);
    auto placeOf = [&](Value ownedRow) {
      Value row = code.add(code.mul(task[0].base, rows_), code.add(firstRow, ownedRow));
      return math.add(math.mul({row}, rowSize_), column);
    };

    code.when(hasColumns, [&] {
      code.loop(ownedRows, [&](Value row) {
        thread.store(thread.result(0), placeOf(row), code.zero(element_));
      });
    });
    forEachOwnedUpdate(thread, task[0].base, firstRow, ownedRows, [&](Value update, Value row) {
      code.when(hasColumns, [&] {
        Point point{math.unflatten({update}, shapeOf(indices_)),
                    math.add(math.mul({update}, rowSize_), column)};
        point.coords.append(math.unflatten(column, rowShape_));
        Value total = thread.load(thread.result(0), element_, placeOf(row));
        thread.store(thread.result(0), placeOf(row),
                     emitCombine(code, Combiner::Sum, total, thread.evaluate(updates_, point)));
      });
    });
  }

  /// All threads of the warp visit the same updates, in order. `row` counts from `firstRow`.
  void forEachOwnedUpdate(ThreadBuilder& thread, Value batch, Value firstRow, Value ownedRows,
                          function_ref<void(Value update, Value row)> visit) const {
    CodeBuilder& code = thread.code();
    Value firstUpdate = code.mul(batch, updatesPerBatch_);
    code.loop(code.index(llvm::divideCeilSigned(updatesPerBatch_, kWarpThreads)), [&](Value round) {
      Value start = code.mul(round, kWarpThreads);
      Value mine = code.add(start, thread.threadInWarp());
      Coord update{code.add(firstUpdate, code.min(mine, updatesPerBatch_ - 1))};
      Point point{thread.math().unflatten(update, shapeOf(indices_)), update};
      Type indexType = elementType(indices_);
      Value row = code.sub(thread.evaluate(indices_, point), code.resize(firstRow, indexType));
      Value isOwned = code.both(code.below(mine, updatesPerBatch_),
                                code.below(row, code.resize(ownedRows, indexType)));

      ThreadBuilder::Variable pending = thread.variable(ballot(code, isOwned));
      auto anyIsPending = [&] { return code.below(code.index(0), thread.get(pending)); };
      code.when(anyIsPending(), [&] {
        code.repeat([&] {
          Value bits = thread.get(pending);
          Value source = lowestBit(code, bits);
          visit(code.add(firstUpdate, code.add(start, source)),
                shuffleFrom(code, code.resize(row, code.indexType()), source));
          thread.set(pending, code.both(bits, code.add(bits, -1)));
          return anyIsPending();
        });
      });
    });
  }

  Type element_;
  Value updates_;
  Value indices_;
  DimsRef rowShape_;
  int64_t rowSize_;
  int64_t rows_;
  int64_t batches_;
  int64_t updatesPerBatch_;
  int64_t lanes_;
  int64_t columnBlocks_;
  int64_t rowsPerWarp_;
  Dims grid_;
};

} // namespace

std::unique_ptr<Emitter> createScatterEmitter(FusionOp fusion, ScatterAddOp scatter,
                                              const GpuLevel& level) {
  return std::make_unique<ScatterEmitter>(fusion, scatter, level);
}

} // namespace tb::cuda
