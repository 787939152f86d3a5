// Emits reductions, and the plain results that share their sweep.
//
// A block is a rectangle of threads: some *groups*, each of which computes one output and has some
// *members* that share its terms. Neighbouring threads must read neighbouring memory, so the
// innermost axis decides which side of the rectangle runs along the warp:
//
//   row reduction      The axis is reduced. Members are neighbours, and an output is a number.
//   column reduction   The axis is kept. Groups are neighbours, and an output is a vector.
//
// A member sums its terms in order. Members then combine, within a warp by shuffles and across
// warps through shared memory. There are no atomics, so the order is fixed.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/common/sweep.h"
#include "compiler/codegen/cuda/emitters.h"

#include <numeric>

using namespace mlir;

namespace tb::cuda {
namespace {

/// With fewer terms, combining would cost a member more than reading them.
constexpr int64_t kMinTermsPerMember = 8;
/// Two vectors are a sector, the least that a read fetches.
constexpr int64_t kMinNeighbours = 2;

int64_t powerOfTwoAtLeast(int64_t count) { return static_cast<int64_t>(llvm::PowerOf2Ceil(count)); }

/// One of the fusion's reductions, as a thread has it so far.
struct Total {
  ReduceOp op;
  unsigned result;
  ThreadBuilder::Variable value;
};

class ReductionEmitter final : public Emitter {
public:
  ReductionEmitter(FusionOp fusion, ReduceOp reduce, const GpuLevel& level)
      : fusion_(fusion),
        sweep_(shapeOf(reduce.getInput()), reduce.getAxes(),
               needsCoordinates(fusion) ? 2 : tensorType(reduce.getInput()).getNumElements()),
        isRow_(sweep_.runIsReduced()),
        lanes_(chooseLanes(fusion, std::gcd(sweep_.runSize(), isRow_ ? reduce.getPartSize() : 0))),
        runVectors_(sweep_.runSize() / lanes_),
        outputs_(sweep_.keptRows() * (isRow_ ? 1 : runVectors_)),
        terms_(sweep_.reducedRows() * (isRow_ ? runVectors_ : 1)),
        partTerms_(reduce.getPartSize() > 0 ? reduce.getPartSize() / (isRow_ ? lanes_ : 1)
                                            : terms_) {
    chooseMembers(level);
    if (partTerms_ / members_ >= 2 * vectorsInFlight(fusion))
      copies_ = vectorsInFlight(fusion);
  }

  int64_t lanes() const override { return lanes_; }
  SmallVector<int64_t> phaseBlocks() const override { return {blocks()}; }

  void emit(ThreadBuilder& thread) const override {
    CodeBuilder& code = thread.code();
    Value id = thread.thread();
    Value member = isRow_ ? code.rem(id, members_) : code.div(id, groups());
    Value group = isRow_ ? code.div(id, members_) : code.rem(id, groups());
    bool isSplit = partTerms_ < terms_;
    Value part = isSplit ? code.div(thread.block(), blocksPerPart()) : code.index(0);
    Value tile = code.sub(thread.block(), code.mul(part, blocksPerPart()));
    Value output = code.add(code.mul(tile, groups()), group);
    Value exists = code.below(output, outputs_);

    SmallVector<Total> totals;
    for (auto [number, tensor] : llvm::enumerate(yieldedValues(fusion_)))
      if (auto op = tensor.getDefiningOp<ReduceOp>())
        totals.push_back({op, static_cast<unsigned>(number),
                          thread.variable(thread.inAllLanes(
                              emitIdentity(code, op.getCombiner(), elementType(op))))});
    code.when(exists, [&] { sumTerms(thread, output, part, member, totals); });

    Value writes = code.both(exists, code.below(member, 1));
    Value place = code.add(code.mul(part, outputs_), output);
    for (const Total& total : totals) {
      // The writers may still be reading the last reduction's shared memory.
      if (warpsPerGroup() > 1 && &total != totals.begin())
        barrier(code);
      combineAndStore(thread, total, writes, isRow_ ? Coord{place} : thread.vectorAt(place));
    }
  }

private:
  int64_t blocks() const { return llvm::divideCeilSigned(terms_, partTerms_) * blocksPerPart(); }

  int64_t groups() const { return kBlockThreads / members_; }
  int64_t blocksPerPart() const { return llvm::divideCeilSigned(outputs_, groups()); }
  /// How far apart the threads of a group are.
  int64_t memberStride() const { return isRow_ ? 1 : groups(); }
  int64_t warpStride() const { return std::max(memberStride(), kWarpThreads); }
  int64_t warpsPerGroup() const { return members_ * memberStride() / warpStride(); }

  void chooseMembers(const GpuLevel& level) {
    int64_t useful = powerOfTwoAtLeast(llvm::divideCeilSigned(partTerms_, kMinTermsPerMember));
    if (isRow_) {
      int64_t neighbours = std::min(powerOfTwoAtLeast(partTerms_), kWarpThreads);
      members_ = std::clamp(useful, neighbours, kBlockThreads);
      return;
    }
    // Short sums, such as a pool's, are left to one thread each.
    if (partTerms_ <= 2 * kMinTermsPerMember)
      return;
    members_ =
        std::min(useful, kBlockThreads / std::min(powerOfTwoAtLeast(outputs_), kWarpThreads));
    // With few blocks, the length of a member's loop matters more than the width of a read.
    while (2 * blocks() < level.blocksToFill && members_ < useful && groups() > kMinNeighbours)
      members_ *= 2;
  }

  Point pointAt(ThreadBuilder& thread, Value output, Value term) const {
    CodeBuilder& code = thread.code();
    Value alongRun = isRow_ ? term : output;
    bool hasRows = (isRow_ ? terms_ : outputs_) > runVectors_;
    Coord row = hasRows ? Coord{code.div(alongRun, runVectors_)} : thread.math().constant(0);
    Coord column = thread.vectorAt(hasRows ? code.rem(alongRun, runVectors_) : alongRun);
    Point start = isRow_ ? sweep_.rowAt(thread.math(), {output}, row)
                         : sweep_.rowAt(thread.math(), row, {term});
    return sweep_.pointAt(thread.math(), start, column);
  }

  void sumTerms(ThreadBuilder& thread, Value output, Value part, Value member,
                ArrayRef<Total> totals) const {
    CodeBuilder& code = thread.code();
    Value first = code.mul(part, partTerms_);
    Value count = terms_ % partTerms_ == 0
                      ? code.index(partTerms_)
                      : code.min(code.sub(code.index(terms_), first), partTerms_);
    ThreadBuilder::Variable next = thread.variable(member);
    auto takeTerms = [&](int64_t copies) {
      Value end = code.add(count, (1 - copies) * members_);
      code.loop(thread.get(next), end, copies * members_, [&](Value term) {
        SmallVector<Point, 4> points;
        for (int64_t copy = 0; copy < copies; ++copy)
          points.push_back(
              pointAt(thread, output, code.add(code.add(first, term), copy * members_)));
        thread.writeResults(points);
        for (Point& point : points)
          for (Total total : totals)
            thread.set(total.value,
                       emitCombine(code, total.op.getCombiner(), thread.get(total.value),
                                   thread.evaluate(total.op.getInput(), point)));
        thread.set(next, code.add(term, copies * members_));
      });
    };
    takeTerms(copies_);
    int64_t step = copies_ * members_;
    if (copies_ > 1 && (terms_ % step != 0 || partTerms_ % step != 0))
      takeTerms(1);
  }

  void combineAndStore(ThreadBuilder& thread, Total total, Value writes, const Coord& place) const {
    CodeBuilder& code = thread.code();
    Combiner combiner = total.op.getCombiner();
    Type element = elementType(total.op);
    Value value = thread.get(total.value);
    if (isRow_ && lanes_ > 1)
      value = emitCombineLanes(code, combiner, value);
    for (int64_t distance = memberStride();
         distance < std::min(members_ * memberStride(), kWarpThreads); distance *= 2)
      value = emitCombine(code, combiner, value, shuffleXor(code, value, distance));

    Value shared;
    auto slotOf = [&](int64_t warp) {
      Value id = code.add(thread.thread(), warp * warpStride());
      return isRow_ ? Coord{id} : thread.vectorAt(id);
    };
    if (warpsPerGroup() > 1) {
      shared = sharedMemory(code, kBlockThreads * (isRow_ ? 1 : lanes_) * elementBytes(element));
      thread.store(shared, slotOf(0), value);
      barrier(code);
    }
    code.when(writes, [&] {
      for (int64_t warp = 1; warp < warpsPerGroup(); ++warp)
        value = emitCombine(code, combiner, value, thread.load(shared, element, slotOf(warp)));
      thread.store(thread.result(total.result), place, value);
    });
  }

  FusionOp fusion_;
  Sweep sweep_;
  bool isRow_;
  int64_t lanes_;
  int64_t runVectors_;
  // Of these two, the one that has the run counts in vectors.
  int64_t outputs_;
  int64_t terms_;
  int64_t partTerms_;
  int64_t members_ = 1;
  /// The terms that a member reads at a time.
  int64_t copies_ = 1;
};

} // namespace

std::unique_ptr<Emitter> createReductionEmitter(FusionOp fusion, ReduceOp reduce,
                                                const GpuLevel& level) {
  return std::make_unique<ReductionEmitter>(fusion, reduce, level);
}

} // namespace tb::cuda
