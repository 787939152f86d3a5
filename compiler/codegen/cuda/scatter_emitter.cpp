// Emits `scatter_add`. The rows of the result are dealt out to owners in turn, which parts
// neighbours that are often all popular. A warp takes an owner's rows, and each of its threads a
// vector of columns. No element has two writers, so there are no atomics, and the order of the sums
// is fixed.
//
// Where there are few updates, each warp reads all the indices to find its own. Otherwise a first
// phase sorts each chunk of the indices by owner, and a warp bisects the chunks, 32 at a time.

#include "compiler/codegen/common/bits.h"
#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/dialect/shapes.h"

using namespace mlir;

namespace tb::cuda {
namespace {

/// Sorting takes this many comparisons for an update, and an owner bisects once for this many
/// updates. With an H100's thousands of owners, the two are about as much work.
constexpr int64_t kChunk = 2048;
/// Up to this many updates, reading them all is over before a second launch would have begun.
constexpr int64_t kMaxUnsorted = 2 * kChunk;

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
        // Each owner has to look for its updates, so there are only enough to fill the GPU.
        owners_(std::min(rows_, llvm::divideCeilSigned(level.blocksToFill * kWarpsPerBlock,
                                                       batches_ * columnBlocks_))),
        chunks_(updatesPerBatch_ > kMaxUnsorted ? llvm::divideCeilSigned(updatesPerBatch_, kChunk)
                                                : 0),
        grid_{batches_, owners_, columnBlocks_} {}

  int64_t lanes() const override { return lanes_; }

  SmallVector<int64_t> phaseBlocks() const override {
    int64_t adding = llvm::divideCeilSigned(elementCount(grid_), kWarpsPerBlock);
    if (sorts())
      return {batches_ * chunks_, adding};
    return {adding};
  }

  int64_t workspaceBytes() const override { return batches_ * chunks_ * kChunk * kIndexBits / 8; }

  void emit(ThreadBuilder& thread) const override {
    if (sorts() && thread.phase() == 0)
      return emitSort(thread);
    CodeBuilder& code = thread.code();
    Value warp = thread.warpInGrid();
    code.when(code.below(warp, elementCount(grid_)), [&] { emitWarp(thread, warp); });
  }

private:
  /// An update as one thread sees it.
  struct Update {
    /// Counts over all batches.
    Value number;
    Value row;
    /// `owners_` if the update does not exist, or its row does not.
    Value owner;
  };

  using Visitor = function_ref<void(Value update, Value row)>;

  bool sorts() const { return chunks_ > 0; }

  Update readUpdate(ThreadBuilder& thread, Value batch, Value place) const {
    CodeBuilder& code = thread.code();
    Coord number{
        code.add(code.mul(batch, updatesPerBatch_), code.min(place, updatesPerBatch_ - 1))};
    Point point{thread.math().unflatten(number, shapeOf(indices_)), number};
    Value index = thread.evaluate(indices_, point);
    Value exists = code.both(code.below(place, updatesPerBatch_), code.below(index, rows_));
    Value row = code.resize(index, code.indexType());
    return {number.base, row, code.select(exists, code.rem(row, owners_), code.index(owners_))};
  }

  /// A block writes a chunk's keys, owner * kChunk + place in the chunk, in increasing order. They
  /// all differ, so a key's place is the number of smaller ones.
  void emitSort(ThreadBuilder& thread) const {
    CodeBuilder& code = thread.code();
    Value batch = code.div(thread.block(), chunks_);
    Value start = code.mul(code.rem(thread.block(), chunks_), kChunk);
    Value shared = sharedMemory(code, kChunk * kIndexBits / 8);
    SmallVector<Value> keys;
    SmallVector<ThreadBuilder::Variable> ranks;
    for (int64_t first = 0; first < kChunk; first += kBlockThreads) {
      Value place = code.add(thread.thread(), first);
      Value owner = readUpdate(thread, batch, code.add(start, place)).owner;
      keys.push_back(code.add(code.mul(owner, kChunk), place));
      ranks.push_back(thread.variable(code.index(0)));
      thread.store(shared, {place}, keys.back());
    }
    barrier(code);
    code.loop(code.index(kChunk), [&](Value place) {
      Value other = thread.load(shared, code.indexType(), {place});
      for (auto [key, rank] : llvm::zip_equal(keys, ranks))
        thread.set(rank, code.add(thread.get(rank), code.select(code.below(other, key),
                                                                code.index(1), code.index(0))));
    });
    for (auto [key, rank] : llvm::zip_equal(keys, ranks))
      thread.store(thread.workspace(),
                   {code.add(code.mul(thread.block(), kChunk), thread.get(rank))}, key);
  }

  void emitWarp(ThreadBuilder& thread, Value warp) const {
    CodeBuilder& code = thread.code();
    CoordMath& math = thread.math();
    Coords task = math.unflatten({warp}, grid_);
    Value batch = task[0].base;
    Value owner = task[1].base;
    Value vector = code.add(code.mul(task[2].base, kWarpThreads), thread.threadInWarp());
    Value hasColumns = code.below(vector, rowSize_ / lanes_);
    Coord column = thread.vectorAt(vector);
    auto placeOf = [&](Value row) {
      return math.add(math.mul({code.add(code.mul(batch, rows_), row)}, rowSize_), column);
    };

    code.when(hasColumns, [&] {
      code.loop(owner, code.index(rows_), owners_, [&](Value row) {
        thread.store(thread.result(0), placeOf(row), code.zero(element_));
      });
    });
    auto add = [&](Value update, Value row) {
      code.when(hasColumns, [&] {
        Point point{math.unflatten({update}, shapeOf(indices_)),
                    math.add(math.mul({update}, rowSize_), column)};
        point.coords.append(math.unflatten(column, rowShape_));
        Value total = thread.load(thread.result(0), element_, placeOf(row));
        thread.store(thread.result(0), placeOf(row),
                     emitCombine(code, Combiner::Sum, total, thread.evaluate(updates_, point)));
      });
    };
    if (sorts())
      return visitSorted(thread, batch, owner, add);
    code.loop(code.index(llvm::divideCeilSigned(updatesPerBatch_, kWarpThreads)), [&](Value round) {
      Value place = code.add(code.mul(round, kWarpThreads), thread.threadInWarp());
      visitOwned(thread, readUpdate(thread, batch, place), owner, add);
    });
  }

  /// Each thread follows the owner's run of keys in a chunk of its own.
  void visitSorted(ThreadBuilder& thread, Value batch, Value owner, Visitor visit) const {
    CodeBuilder& code = thread.code();
    code.loop(code.index(llvm::divideCeilSigned(chunks_, kWarpThreads)), [&](Value round) {
      Value chunk = code.add(code.mul(round, kWarpThreads), thread.threadInWarp());
      Value first =
          code.mul(code.add(code.mul(batch, chunks_), code.min(chunk, chunks_ - 1)), kChunk);
      auto keyAt = [&](Value place) {
        return thread.load(thread.workspace(), code.indexType(), {code.add(first, place)});
      };
      Value leastKey = code.mul(owner, kChunk);
      Value start = code.index(0);
      for (int64_t step = kChunk / 2; step > 0; step /= 2)
        start = code.select(code.below(keyAt(code.add(start, step - 1)), leastKey),
                            code.add(start, step), start);

      ThreadBuilder::Variable cursor = thread.variable(start);
      code.repeat([&] {
        Value at = thread.get(cursor);
        thread.set(cursor, code.add(at, 1));
        Value inChunk = code.sub(keyAt(code.min(at, kChunk - 1)), leastKey);
        Value isInRun = code.both(code.both(code.below(chunk, chunks_), code.below(at, kChunk)),
                                  code.below(inChunk, kChunk));
        Value place = code.select(isInRun, code.add(code.mul(chunk, kChunk), inChunk),
                                  code.index(updatesPerBatch_));
        return visitOwned(thread, readUpdate(thread, batch, place), owner, visit);
      });
    });
  }

  /// The whole warp visits those of its threads' updates that are the owner's, one after another.
  /// Returns whether there were any.
  static Value visitOwned(ThreadBuilder& thread, const Update& update, Value owner, Visitor visit) {
    CodeBuilder& code = thread.code();
    ThreadBuilder::Variable pending =
        thread.variable(ballot(code, emitCompare(code, Predicate::Eq, update.owner, owner)));
    auto anyIsPending = [&] { return code.below(code.index(0), thread.get(pending)); };
    Value anyIsOwned = anyIsPending();
    code.when(anyIsOwned, [&] {
      code.repeat([&] {
        Value bits = thread.get(pending);
        Value source = lowestBit(code, bits);
        Value number = shuffleFrom(code, update.number, source);
        visit(number, shuffleFrom(code, update.row, source));
        thread.set(pending, code.both(bits, code.add(bits, -1)));
        return anyIsPending();
      });
    });
    return anyIsOwned;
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
  int64_t owners_;
  /// Of each batch. Zero where the indices are not sorted.
  int64_t chunks_;
  Dims grid_;
};

} // namespace

std::unique_ptr<Emitter> createScatterEmitter(FusionOp fusion, ScatterAddOp scatter,
                                              const GpuLevel& level) {
  return std::make_unique<ScatterEmitter>(fusion, scatter, level);
}

} // namespace tb::cuda
