// Emits `largest` as a radix selection. Each warp sweeps a segment of the vector nine times.
//
// Seven sweeps find the key of the k-th largest element, five bits at a time. A warp has a thread
// for each digit, which counts it by ballots, so there are no atomics. The eighth sweep counts the
// elements above that key and equal to it, which tells each warp where the ninth puts its indices.
//
// Between sweeps the warps pass their counts through a table. For a short vector they are one
// block, and the table is in shared memory. For a long one it is in the workspace, and each sweep
// is a phase.

#include "compiler/codegen/common/bits.h"
#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/common/selection.h"
#include "compiler/codegen/cuda/emitters.h"

#include <cmath>

using namespace mlir;

namespace tb::cuda {
namespace {

constexpr int64_t kDigitBits = 5;
constexpr int64_t kRounds = 7;
constexpr int64_t kMaxSizeForOneBlock = 64 << 10;
constexpr int64_t kKeysInFlight = 4;

// A warp's row of the table has a count for each digit, and then the state of the search.
constexpr int64_t kPrefixColumn = kWarpThreads;
constexpr int64_t kRankColumn = kWarpThreads + 1;
constexpr int64_t kColumns = kWarpThreads + 2;
// What the eighth sweep has for digits.
constexpr int64_t kTie = 0;
constexpr int64_t kAbove = 1;

struct Plan {
  Value input;
  int64_t size;
  int64_t k;
  int64_t blocks;

  int64_t warps() const { return blocks * kWarpsPerBlock; }
  /// There are two tables, so that one can be written while the other is still read.
  int64_t tableBytes() const { return 2 * warps() * kColumns * kIndexBits / 8; }
};

class Selection {
public:
  Selection(ThreadBuilder& thread, const Plan& plan)
      : thread_(thread), code_(thread.code()), plan_(plan), warp_(thread.warpInGrid()),
        member_(thread.threadInWarp()),
        tables_(plan.blocks == 1 ? sharedMemory(code_, plan.tableBytes()) : thread.workspace()),
        prefix_(thread.variable(code_.index(0))), rank_(thread.variable(code_.index(plan.k))) {}

  void emitAll() {
    code_.loop(code_.index(kRounds), [&](Value round) {
      countDigits(round);
      barrier(code_);
      chooseDigit(round);
    });
    countChosen();
    barrier(code_);
    writeChosen();
  }

  void emitPhase(int64_t phase) {
    if (phase > 0) {
      Value last = code_.index(phase - 1);
      thread_.set(prefix_, read(last, warp_, code_.index(kPrefixColumn)));
      thread_.set(rank_, read(last, warp_, code_.index(kRankColumn)));
      if (phase > kRounds)
        return writeChosen();
      chooseDigit(last);
    }
    Value round = code_.index(phase);
    if (phase < kRounds)
      countDigits(round);
    else
      countChosen();
    code_.when(code_.below(member_, 1), [&] {
      code_.store(cell(round, warp_, code_.index(kPrefixColumn)), thread_.get(prefix_));
      code_.store(cell(round, warp_, code_.index(kRankColumn)), thread_.get(rank_));
    });
  }

private:
  using Variable = ThreadBuilder::Variable;

  Value cell(Value round, Value warp, Value column) {
    Value row = code_.add(code_.mul(code_.rem(round, 2), plan_.warps()), warp);
    return code_.advance(tables_, code_.indexType(), code_.add(code_.mul(row, kColumns), column));
  }

  Value read(Value round, Value warp, Value column) {
    return code_.loadScalar(cell(round, warp, column), code_.indexType());
  }

  void increase(const Variable& total, Value amount) {
    thread_.set(total, code_.add(thread_.get(total), amount));
  }

  Value equal(Value a, Value b) { return emitCompare(code_, Predicate::Eq, a, b); }
  Value lesser(Value a, Value b) { return code_.select(code_.below(a, b), a, b); }
  Value shiftOf(Value round) {
    return code_.mul(code_.sub(code_.index(kRounds - 1), round), kDigitBits);
  }

  /// The count of this thread's digit in the first `warps` segments.
  Value sumOfRows(Value round, Value warps) {
    Variable total = thread_.variable(code_.index(0));
    code_.loop(code_.index(0), warps, 1,
               [&](Value warp) { increase(total, read(round, warp, member_)); });
    return thread_.get(total);
  }

  /// All threads of the warp make the same number of visits. `isEligible` is false past the end.
  void forEachKey(function_ref<void(Value place, Value key, Value isEligible)> visit) {
    constexpr int64_t kStride = kKeysInFlight * kWarpThreads;
    int64_t turns = llvm::divideCeilSigned(plan_.size, plan_.warps() * kStride);
    code_.loop(code_.index(turns), [&](Value turn) {
      Value first =
          code_.add(code_.mul(code_.add(code_.mul(warp_, turns), turn), kStride), member_);
      SmallVector<std::pair<Value, Value>> keys;
      for (int64_t offset = 0; offset < kStride; offset += kWarpThreads) {
        Value place = code_.add(first, offset);
        Coord inside{code_.min(place, plan_.size - 1)};
        Point point{{inside}, inside};
        keys.emplace_back(place, emitOrderKey(code_, thread_.evaluate(plan_.input, point)));
      }
      for (auto [place, key] : keys)
        visit(
            place, key,
            code_.both(code_.below(place, plan_.size), code_.below(code_.index(kLowestKey), key)));
    });
  }

  /// Fills the warp's row. A key counts only if `digitOf` gives a number of `bits` bits.
  void count(Value round, int64_t bits, function_ref<Value(Value key)> digitOf) {
    Variable total = thread_.variable(code_.index(0));
    auto hasBit = [&](Value number, int64_t bit) {
      return code_.below(code_.index(0), code_.both(number, code_.index(1 << bit)));
    };
    forEachKey([&](Value, Value key, Value isEligible) {
      Value digit = digitOf(key);
      Value mine = ballot(code_, code_.both(isEligible, code_.below(digit, 1 << bits)));
      for (int64_t bit = 0; bit < bits; ++bit) {
        Value set = ballot(code_, hasBit(digit, bit));
        Value clear = code_.sub(code_.index(-1), set);
        mine = code_.both(mine, code_.select(hasBit(member_, bit), set, clear));
      }
      increase(total, countBits(code_, mine));
    });
    code_.store(cell(round, warp_, member_), thread_.get(total));
  }

  /// With another prefix, a key's difference is too large for a digit.
  void countDigits(Value round) {
    Value prefix = thread_.get(prefix_);
    Value shift = shiftOf(round);
    count(round, kDigitBits,
          [&](Value key) { return shiftRight(code_, code_.sub(key, prefix), shift); });
  }

  /// If there are too few keys, the digit is 0.
  void chooseDigit(Value round) {
    Value own = sumOfRows(round, code_.index(plan_.warps()));
    Value fromHere = own;
    for (int64_t distance = 1; distance < kWarpThreads; distance *= 2) {
      Value source = code_.add(member_, distance);
      Value other = shuffleFrom(code_, fromHere, code_.rem(source, kWarpThreads));
      fromHere = code_.add(fromHere,
                           code_.select(code_.below(source, kWarpThreads), other, code_.index(0)));
    }
    Value rank = thread_.get(rank_);
    Value reaches = emitCompare(code_, Predicate::Ge, fromHere, rank);
    Value digit = countBits(code_, code_.div(ballot(code_, reaches), 2));
    thread_.set(rank_, code_.sub(rank, shuffleFrom(code_, code_.sub(fromHere, own), digit)));
    increase(prefix_, shiftLeft(code_, digit, shiftOf(round)));
  }

  void countChosen() {
    Value least = thread_.get(prefix_);
    count(code_.index(kRounds), 1, [&](Value key) {
      return code_.select(code_.below(least, key), code_.index(kAbove),
                          code_.select(equal(key, least), code_.index(kTie), code_.index(-1)));
    });
  }

  /// The search has ended with the lowest key that is chosen, and with how many of those are.
  void writeChosen() {
    Value round = code_.index(kRounds);
    Value least = thread_.get(prefix_);
    Value wantedTies = thread_.get(rank_);
    auto countOf = [&](Value sums, int64_t digit) {
      return shuffleFrom(code_, sums, code_.index(digit));
    };
    Value earlier = sumOfRows(round, warp_);
    Variable above = thread_.variable(countOf(earlier, kAbove));
    Variable ties = thread_.variable(countOf(earlier, kTie));
    Value lowerThreads = code_.add(shiftLeft(code_, code_.index(1), member_), -1);
    // How many came before this thread's key. The total goes on to include the warp's.
    auto placeAmong = [&](const Variable& total, Value isOne) {
      Value ones = ballot(code_, isOne);
      Value before =
          code_.add(thread_.get(total), countBits(code_, code_.both(ones, lowerThreads)));
      increase(total, countBits(code_, ones));
      return before;
    };
    forEachKey([&](Value place, Value key, Value isEligible) {
      Value isAbove = code_.both(isEligible, code_.below(least, key));
      Value isTie = code_.both(isEligible, equal(key, least));
      Value aboveBefore = placeAmong(above, isAbove);
      Value tiesBefore = placeAmong(ties, isTie);
      code_.when(code_.select(isTie, code_.below(tiesBefore, wantedTies), isAbove), [&] {
        thread_.store(thread_.result(0), {code_.add(aboveBefore, lesser(tiesBefore, wantedTies))},
                      place);
      });
    });

    Value all = sumOfRows(round, code_.index(plan_.warps()));
    Value allAbove = countOf(all, kAbove);
    Value chosen = code_.add(allAbove, lesser(countOf(all, kTie), wantedTies));
    code_.loop(code_.add(chosen, thread_.threadInGrid()), code_.index(plan_.k),
               plan_.blocks * kBlockThreads, [&](Value place) {
                 thread_.store(thread_.result(0), {place}, code_.index(plan_.size));
               });
  }

  ThreadBuilder& thread_;
  CodeBuilder& code_;
  const Plan& plan_;
  Value warp_;
  Value member_;
  Value tables_;
  /// The digits that are known, followed by zeros.
  Variable prefix_;
  /// The wanted key's rank, from 1 for the largest, among those that begin with those digits.
  Variable rank_;
};

/// Every warp reads the whole table, so that is made about as long as a segment.
int64_t blocksFor(int64_t size) {
  if (size <= kMaxSizeForOneBlock)
    return 1;
  return std::llround(std::sqrt(static_cast<double>(size) / kWarpThreads) / kWarpsPerBlock);
}

class LargestEmitter final : public Emitter {
public:
  explicit LargestEmitter(LargestOp op)
      : plan_{op.getInput(), shapeOf(op.getInput()).front(), shapeOf(op).front(),
              blocksFor(shapeOf(op.getInput()).front())} {}

  int64_t lanes() const override { return 1; }
  SmallVector<int64_t> phaseBlocks() const override {
    return SmallVector<int64_t>(plan_.blocks == 1 ? 1 : kRounds + 2, plan_.blocks);
  }
  int64_t workspaceBytes() const override { return plan_.blocks == 1 ? 0 : plan_.tableBytes(); }

  void emit(ThreadBuilder& thread) const override {
    Selection selection(thread, plan_);
    if (plan_.blocks == 1)
      selection.emitAll();
    else
      selection.emitPhase(static_cast<int64_t>(thread.phase()));
  }

private:
  Plan plan_;
};

} // namespace

std::unique_ptr<Emitter> createLargestEmitter(LargestOp largest) {
  return std::make_unique<LargestEmitter>(largest);
}

} // namespace tb::cuda
