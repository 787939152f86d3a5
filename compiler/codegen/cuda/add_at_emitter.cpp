// Emits `add_at`. A block copies a tile of the base, and finds that tile's values by bisection. Its
// threads then add one each, and since no index repeats, no element has two writers.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/common/selection.h"
#include "compiler/codegen/cuda/emitters.h"

using namespace mlir;

namespace tb::cuda {
namespace {

/// Enough for the copy to outlast the bisection's twenty or so reads.
constexpr int64_t kTile = 32 * kBlockThreads;

class AddAtEmitter final : public Emitter {
public:
  explicit AddAtEmitter(AddAtOp op)
      : base_(op.getBase()), indices_(op.getIndices()), values_(op.getValues()),
        size_(shapeOf(op).front()) {}

  int64_t lanes() const override { return 1; }
  SmallVector<int64_t> phaseBlocks() const override {
    return {llvm::divideCeilSigned(size_, kTile)};
  }

  void emit(ThreadBuilder& thread) const override {
    CodeBuilder& code = thread.code();
    auto elementOf = [&](Value tensor, Value place) {
      Point point{{Coord{place}}, Coord{place}};
      return thread.evaluate(tensor, point);
    };
    auto indexAt = [&](Value place) { return elementOf(indices_, place); };
    auto countBelow = [&](Value bound) {
      return emitCountBelow(code, shapeOf(indices_).front(), bound, indexAt);
    };

    Value begin = code.mul(thread.block(), kTile);
    Value end = code.min(code.add(begin, kTile), size_);
    code.loop(code.add(begin, thread.thread()), end, kBlockThreads,
              [&](Value at) { thread.store(thread.result(0), {at}, elementOf(base_, at)); });
    Value first = countBelow(begin);
    Value last = countBelow(end);
    barrier(code);
    code.loop(code.add(first, thread.thread()), last, kBlockThreads, [&](Value place) {
      Coord at{indexAt(place)};
      // Indices that are out of order must not reach another tile.
      code.when(code.below(code.sub(at.base, begin), code.sub(end, begin)), [&] {
        Value old = thread.load(thread.result(0), elementType(base_), at);
        thread.store(thread.result(0), at,
                     emitCombine(code, Combiner::Sum, old, elementOf(values_, place)));
      });
    });
  }

private:
  Value base_;
  Value indices_;
  Value values_;
  int64_t size_;
};

} // namespace

std::unique_ptr<Emitter> createAddAtEmitter(AddAtOp op) {
  return std::make_unique<AddAtEmitter>(op);
}

} // namespace tb::cuda
