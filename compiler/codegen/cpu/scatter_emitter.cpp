// Emits `scatter_add`. A task owns a block of the result's rows, which it clears and then adds to
// while they are in its cache. No row has two writers, so there are no atomics, and each row's
// updates are added in their order.
//
// Where there are several blocks, a first phase sorts each chunk of the updates by block, so that a
// task reads only its own, and can prefetch them.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cpu/emitters.h"
#include "compiler/dialect/shapes.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// Enough for many cores, and few enough that a chunk has a good run of updates for each.
constexpr int64_t kMaxRowBlocks = 256;
/// How many updates ahead a task prefetches.
constexpr int64_t kLookAhead = 4;

class ScatterEmitter {
public:
  ScatterEmitter(KernelBuilder& kernel, ScatterAddOp op)
      : kernel_(kernel), code_(kernel.code()), math_(kernel.math()), op_(op),
        element_(elementType(op)), i32_(code_.builder().getI32Type()),
        rowShape_(shapeOf(op).drop_front(op.getBatchRank() + 1)), rowSize_(elementCount(rowShape_)),
        batchCount_(elementCount(shapeOf(op).take_front(op.getBatchRank()))),
        rows_(rowBlocks(shapeOf(op)[op.getBatchRank()], rowSize_)),
        chunks_(Blocks::atMost(elementCount(shapeOf(op.getIndices())) / batchCount_,
                               kElementsPerTask)) {}

  void emit() {
    if (rows_.count() == 1)
      return emitUnsorted();
    startsOffset_ =
        kernel_.reserveWorkspace(i32_, batchCount_ * chunks_.count() * startsPerChunk());
    entriesOffset_ = kernel_.reserveWorkspace(i32_, 2 * batchCount_ * chunks_.size);
    kernel_.addPhase({batchCount_, chunks_.count()},
                     [&](ArrayRef<Value> task) { sortChunk(task[0], task[1]); });
    kernel_.addPhase({batchCount_, rows_.count()},
                     [&](ArrayRef<Value> task) { addSorted(task[0], task[1]); });
  }

private:
  static Blocks rowBlocks(int64_t rows, int64_t rowSize) {
    return Blocks::atMost(
        rows, std::max(kElementsPerTask / rowSize, llvm::divideCeilSigned(rows, kMaxRowBlocks)));
  }

  void emitUnsorted() {
    Blocks batches =
        Blocks::atMost(batchCount_, kElementsPerTask / ((rows_.size + chunks_.size) * rowSize_));
    kernel_.addPhase({batches.count()}, [&](ArrayRef<Value> task) {
      kernel_.forEach(kernel_.block(batches, task[0]), [&](Value batch) {
        clear(batch, kernel_.whole(rows_.size));
        forEachUpdate(batch, kernel_.whole(chunks_.size),
                      [&](Value update, Value row) { add(batch, update, row); });
      });
    });
  }

  /// A counting sort. It leaves an entry, the update's number and its row, for each update that is
  /// in range, and where each block's entries start.
  void sortChunk(Value batch, Value number) {
    Block chunk = kernel_.block(chunks_, number);
    Value starts = startsOf(batch, number);
    auto slotOf = [&](Value row, int64_t shift) {
      return code_.add(code_.div(row, rows_.blockSize), shift);
    };
    code_.loop(code_.index(startsPerChunk()),
               [&](Value slot) { put(starts, slot, code_.index(0)); });
    // The counts go two slots on, and the cursors one, so each ends as the next block's start.
    forEachUpdate(batch, chunk, [&](Value, Value row) { increment(starts, slotOf(row, 2)); });
    code_.loop(code_.index(2), code_.index(startsPerChunk()), 1, [&](Value slot) {
      put(starts, slot, code_.add(get(starts, slot), get(starts, code_.add(slot, -1))));
    });
    Value entries = entriesOf(batch, chunk);
    forEachUpdate(batch, chunk, [&](Value update, Value row) {
      Value entry = code_.mul(increment(starts, slotOf(row, 1)), 2);
      put(entries, entry, update);
      put(entries, code_.add(entry, 1), row);
    });
  }

  void addSorted(Value batch, Value rowBlock) {
    clear(batch, kernel_.block(rows_, rowBlock));
    code_.loop(code_.index(chunks_.count()), [&](Value number) {
      Value starts = startsOf(batch, number);
      Value entries = entriesOf(batch, kernel_.block(chunks_, number));
      Value end = get(starts, code_.add(rowBlock, 1));
      code_.loop(get(starts, rowBlock), end, 1, [&](Value entry) {
        Value later = code_.add(entry, kLookAhead);
        code_.when(code_.below(later, end), [&] {
          forEachVector(get(entries, code_.mul(later, 2)), [&](Point& point, Coord) {
            kernel_.evaluate(op_.getUpdates(), point, Prefetch::Only);
          });
        });
        Value at = code_.mul(entry, 2);
        add(batch, get(entries, at), get(entries, code_.add(at, 1)));
      });
    });
  }

  /// Visits those of a batch's updates whose rows exist. `update` counts over all batches.
  void forEachUpdate(Value batch, const Block& updates,
                     function_ref<void(Value update, Value row)> visit) {
    kernel_.forEach(updates, [&](Value place) {
      Coord update{code_.add(code_.mul(batch, chunks_.size), place)};
      Point point{math_.unflatten(update, shapeOf(op_.getIndices())), update};
      Value row = code_.resize(kernel_.evaluate(op_.getIndices(), point), code_.indexType());
      code_.when(code_.below(row, rows_.size), [&] { visit(update.base, row); });
    });
  }

  void forEachVector(Value update, function_ref<void(Point&, Coord column)> visit) {
    Coords coords = math_.unflatten({update}, shapeOf(op_.getIndices()));
    kernel_.forEachVector(kernel_.whole(rowSize_), [&](Coord column, Value mask) {
      Point point{coords, math_.add(math_.mul({update}, rowSize_), column), mask};
      point.coords.append(math_.unflatten(column, rowShape_));
      visit(point, column);
    });
  }

  void clear(Value batch, const Block& rows) {
    kernel_.forEach(rows, [&](Value row) {
      kernel_.forEachVector(kernel_.whole(rowSize_), [&](Coord column, Value mask) {
        kernel_.store(addressOf(batch, row), column, code_.zero(element_), mask);
      });
    });
  }

  void add(Value batch, Value update, Value row) {
    Value target = addressOf(batch, row);
    forEachVector(update, [&](Point& point, Coord column) {
      Value total = kernel_.load(target, element_, column, point.mask);
      Value term = kernel_.evaluate(op_.getUpdates(), point, Prefetch::None);
      kernel_.store(target, column, emitCombine(code_, Combiner::Sum, total, term), point.mask);
    });
  }

  Value addressOf(Value batch, Value row) {
    return code_.advance(kernel_.result(0), element_,
                         code_.mul(code_.add(code_.mul(batch, rows_.size), row), rowSize_));
  }

  // The workspace holds arrays of i32.

  int64_t startsPerChunk() const { return rows_.count() + 2; }

  Value startsOf(Value batch, Value chunk) {
    return code_.advance(
        kernel_.workspace(startsOffset_), i32_,
        code_.mul(code_.add(code_.mul(batch, chunks_.count()), chunk), startsPerChunk()));
  }

  Value entriesOf(Value batch, const Block& chunk) {
    return code_.advance(kernel_.workspace(entriesOffset_), i32_,
                         code_.mul(code_.add(code_.mul(batch, chunks_.size), chunk.begin), 2));
  }

  Value get(Value array, Value at) { return kernel_.lookUp(array, at); }

  void put(Value array, Value at, Value value) {
    kernel_.store(array, {at}, code_.resize(value, i32_), nullptr);
  }

  /// Returns the old value.
  Value increment(Value array, Value at) {
    Value old = get(array, at);
    put(array, at, code_.add(old, 1));
    return old;
  }

  KernelBuilder& kernel_;
  CodeBuilder& code_;
  CoordMath& math_;
  ScatterAddOp op_;
  Type element_;
  Type i32_;
  DimsRef rowShape_;
  int64_t rowSize_;
  int64_t batchCount_;
  Blocks rows_;
  /// Of one batch's updates.
  Blocks chunks_;
  int64_t startsOffset_ = 0;
  int64_t entriesOffset_ = 0;
};

} // namespace

void emitScatterAdd(KernelBuilder& kernel, ScatterAddOp scatter) {
  ScatterEmitter(kernel, scatter).emit();
}

} // namespace tb::cpu
