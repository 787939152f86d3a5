// Emits `top_k`. A warp takes a row, and in each of k rounds finds the best element that ranks
// below the last one found. That needs no memory, and suits a k that is small beside the row.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/dialect/shapes.h"

using namespace mlir;

namespace tb::cuda {
namespace {

/// As an unsigned number this follows every index.
constexpr int64_t kNoIndex = -1;

struct Candidate {
  Value value;
  Value index;
};

Value exists(CodeBuilder& code, const Candidate& candidate) {
  return code.below(candidate.index, kNoIndex);
}

/// Whether `a` comes first in the result. Both exist.
Value precedes(CodeBuilder& code, const Candidate& a, const Candidate& b) {
  Value higher = emitRanksHigher(code, a.value, b.value);
  Value ties = emitCompare(code, Predicate::Eq, higher, emitRanksHigher(code, b.value, a.value));
  return code.select(ties, code.below(a.index, b.index), higher);
}

/// A variable that holds a candidate, or none.
class Best {
public:
  Best(ThreadBuilder& thread, Type element)
      : thread_(thread), value_(thread.variable(thread.code().zero(element))),
        index_(thread.variable(thread.code().index(kNoIndex))) {}

  Candidate get() const { return {thread_.get(value_), thread_.get(index_)}; }

  void set(const Candidate& candidate) const {
    thread_.set(value_, candidate.value);
    thread_.set(index_, candidate.index);
  }

  /// Takes `candidate` if it is eligible, and better than the one so far.
  void offer(const Candidate& candidate, Value isEligible) const {
    CodeBuilder& code = thread_.code();
    Candidate old = get();
    Value wins = code.select(exists(code, old),
                             code.both(isEligible, precedes(code, candidate, old)), isEligible);
    set({code.select(wins, candidate.value, old.value),
         code.select(wins, candidate.index, old.index)});
  }

private:
  ThreadBuilder& thread_;
  ThreadBuilder::Variable value_;
  ThreadBuilder::Variable index_;
};

class TopKEmitter final : public Emitter {
public:
  explicit TopKEmitter(TopKOp op)
      : input_(op.getInput()), rows_(elementCount(shapeOf(op).drop_back())),
        k_(shapeOf(op).back()) {}

  int64_t lanes() const override { return 1; }
  SmallVector<int64_t> phaseBlocks() const override {
    return {llvm::divideCeilSigned(rows_, kWarpsPerBlock)};
  }

  void emit(ThreadBuilder& thread) const override {
    CodeBuilder& code = thread.code();
    Value row = thread.warpInGrid();
    Value member = thread.threadInWarp();
    code.when(code.below(row, rows_), [&] {
      Best last(thread, elementType(input_));
      code.loop(code.index(k_), [&](Value round) {
        Candidate found = findNext(thread, row, member, last.get());
        last.set(found);
        code.when(code.below(member, 1), [&] {
          thread.store(thread.result(0), {code.add(code.mul(row, k_), round)}, found.index);
        });
      });
    });
  }

private:
  /// The same in all threads of the warp.
  Candidate findNext(ThreadBuilder& thread, Value row, Value member, const Candidate& last) const {
    CodeBuilder& code = thread.code();
    DimsRef shape = shapeOf(input_);
    Best best(thread, elementType(input_));
    code.loop(member, code.index(shape.back()), kWarpThreads, [&](Value column) {
      Point point{thread.math().unflatten({row}, shape.drop_back()),
                  Coord{code.add(code.mul(row, shape.back()), column)}};
      point.coords.push_back({column});
      Candidate candidate{thread.evaluate(input_, point), column};
      best.offer(candidate, code.select(exists(code, last), precedes(code, last, candidate),
                                        exists(code, candidate)));
    });
    for (int64_t distance = 1; distance < kWarpThreads; distance *= 2) {
      Candidate mine = best.get();
      Candidate other{shuffleXor(code, mine.value, distance),
                      shuffleXor(code, mine.index, distance)};
      best.offer(other, exists(code, other));
    }
    return best.get();
  }

  Value input_;
  int64_t rows_;
  int64_t k_;
};

} // namespace

std::unique_ptr<Emitter> createTopKEmitter(TopKOp topK) {
  return std::make_unique<TopKEmitter>(topK);
}

} // namespace tb::cuda
