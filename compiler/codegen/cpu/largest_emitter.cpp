// Emits `largest` as a radix selection, with one sweep over the vector.
//
// A sample suggests a floor that a few more than k elements exceed. Each task sweeps a part of the
// vector, and lists the elements above the floor as candidates. The k-th largest of those is found
// a digit at a time, and then each task copies its share of the result. If too few elements exceed
// the floor the sweep is made again, so the sample decides only how long it all takes.

#include "compiler/codegen/common/bits.h"
#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/common/selection.h"
#include "compiler/codegen/cpu/emitters.h"
#include "compiler/codegen/cpu/radix_select.h"

#include <cmath>

using namespace mlir;

namespace tb::cpu {
namespace {

/// Several parts take a dozen phases, which only a long vector pays for.
constexpr int64_t kMinPartSize = 4 * kElementsPerTask;
constexpr int64_t kMaxParts = 64;
constexpr int64_t kElementsPerSample = 16;
constexpr int64_t kMaxSamples = 16 << 10;
/// The floor lies this many standard deviations low, so about one sweep in 1,000 is made again.
constexpr double kMargin = 3;
constexpr std::array<int64_t, 4> kShifts = {24, 16, 8, 0};

class LargestEmitter {
public:
  LargestEmitter(KernelBuilder& kernel, LargestOp op)
      : kernel_(kernel), code_(kernel.code()), word_(code_.builder().getI32Type()),
        input_(op.getInput()), size_(shapeOf(input_).front()), k_(shapeOf(op).front()),
        parts_(Blocks::atMost(size_,
                              std::max(kMinPartSize, llvm::divideCeilSigned(size_, kMaxParts)),
                              code_.lanes())) {}

  void emit() {
    std::vector<Stage> stages = {{1, [&](Value) { guessFloor(); }},
                                 {parts_.count(), [&](Value part) { sweep(part); }},
                                 {parts_.count(), [&](Value part) { makeUpShortfall(part); }}};
    for (int64_t shift : kShifts) {
      stages.push_back({parts_.count(), [this, shift](Value part) {
                          radix::countDigits(kernel_, candidates(part), search(), shift,
                                             at(histograms_, code_.mul(part, radix::kDigits)));
                        }});
      stages.push_back({1, [this, shift](Value) {
                          radix::chooseDigit(kernel_, at(histograms_), parts_.count(), search(),
                                             shift);
                        }});
    }
    stages.push_back({parts_.count(), [&](Value part) {
                        radix::tally(kernel_, candidates(part), read(prefix_), at(above_, part),
                                     at(ties_, part));
                      }});
    stages.push_back({parts_.count(), [&](Value part) { writeResult(part); }});

    if (parts_.count() == 1)
      return kernel_.addPhase({1}, [&](ArrayRef<Value>) {
        for (const Stage& stage : stages)
          stage.run(code_.index(0));
      });
    for (const Stage& stage : stages)
      kernel_.addPhase({stage.tasks}, [&](ArrayRef<Value> task) { stage.run(task[0]); });
  }

private:
  struct Stage {
    int64_t tasks;
    std::function<void(Value task)> run;
  };

  /// Of i32s in the workspace.
  using Array = int64_t;

  Array reserve(int64_t count) { return kernel_.reserveWorkspace(word_, count); }
  Value at(Array array) { return kernel_.workspace(array); }
  Value at(Array array, Value place) { return code_.advance(at(array), word_, place); }
  Value read(Array array) { return code_.loadScalar(at(array), word_); }
  Value read(Array array, Value place) { return code_.loadScalar(at(array, place), word_); }
  Value word(int64_t value) { return code_.resize(code_.index(value), word_); }
  Value lesser(Value a, Value b) { return code_.select(code_.below(a, b), a, b); }

  Value sumBefore(Array array, Value part) {
    Value total = code_.local(word(0));
    code_.loop(code_.index(0), part, 1,
               [&](Value other) { radix::increase(code_, total, read(array, other)); });
    return code_.loadScalar(total, word_);
  }

  Value startOf(Value part) { return code_.mul(part, parts_.blockSize); }
  radix::List candidates(Value part) { return {at(keys_, startOf(part)), read(counts_, part)}; }
  radix::Search search() { return {at(prefix_), at(rank_)}; }

  void startSearch(int64_t rank) {
    code_.store(at(prefix_), word(0));
    code_.store(at(rank_), word(rank));
  }

  Value keysAt(Coord place, Value mask) {
    Point point{{place}, place, mask};
    return emitOrderKey(code_, kernel_.evaluate(input_, point));
  }

  Value atLeastLowest(Value key) {
    return code_.select(code_.below(key, kLowestKey), word(kLowestKey), key);
  }

  /// A sample comes from an uneven place in each stretch, in case the vector has a period.
  void guessFloor() {
    constexpr int64_t kScrambler = 0x9E3779B1;
    int64_t samples = std::clamp<int64_t>(size_ / kElementsPerSample, 1, kMaxSamples);
    int64_t stretch = size_ / samples;
    code_.loop(code_.index(samples), [&](Value sample) {
      Value offset = code_.rem(code_.div(code_.mul(sample, kScrambler), 1 << 16), stretch);
      code_.store(at(keys_, sample), keysAt({code_.add(code_.mul(sample, stretch), offset)}, {}));
    });
    double expected = static_cast<double>(k_ * samples) / static_cast<double>(size_);
    startSearch(std::llround(expected + kMargin * (std::sqrt(expected) + 1)));
    for (int64_t shift : kShifts) {
      radix::countDigits(kernel_, {at(keys_), word(samples)}, search(), shift, at(histograms_));
      radix::chooseDigit(kernel_, at(histograms_), 1, search(), shift);
    }
    code_.store(at(floor_), atLeastLowest(read(prefix_)));
    startSearch(k_);
  }

  /// Makes candidates of the part's elements above `floor`. Returns how many equal it.
  Value listCandidates(Value part, Value floor) {
    Value held = kernel_.allocateScratch(word_, code_.lanes());
    Value keys = at(keys_, startOf(part));
    Value indices = at(indices_, startOf(part));
    Value count = code_.local(word(0));
    Value ties = code_.local(word(0));
    kernel_.forEachVector(kernel_.block(parts_, part), [&](Coord first, Value mask) {
      Value vector = code_.spread(keysAt(first, mask));
      Value wanted = first.isUniform() ? code_.firstLanes(1) : mask;
      auto bitsWhere = [&](Value lanes) { return radix::bitsOf(code_, code_.both(wanted, lanes)); };
      radix::increase(
          code_, ties,
          countBits(code_, bitsWhere(emitCompare(code_, Predicate::Eq, vector, floor))));
      code_.store(held, vector);
      radix::forEachBit(code_, bitsWhere(code_.below(floor, vector)), [&](Value lane) {
        Value place = radix::increase(code_, count, word(1));
        code_.store(code_.advance(keys, word_, place),
                    code_.loadScalar(code_.advance(held, word_, lane), word_));
        code_.store(code_.advance(indices, word_, place),
                    code_.add(code_.resize(first.base, word_), lane));
      });
    });
    code_.store(at(counts_, part), code_.loadScalar(count, word_));
    return code_.loadScalar(ties, word_);
  }

  void sweep(Value part) {
    Value ties = listCandidates(part, read(floor_));
    code_.store(at(ties_, part), ties);
    code_.store(at(above_, part), read(counts_, part));
  }

  /// Where elements that equal the floor make up for it, as the zeros of a sparse gradient may,
  /// only the first few parts need to list them.
  void makeUpShortfall(Value part) {
    Value all = code_.index(parts_.count());
    Value floor = read(floor_);
    Value above = sumBefore(above_, all);
    Value tiesAreTooFew = code_.below(code_.add(above, sumBefore(ties_, all)), k_);
    Value isNeeded = code_.below(code_.add(above, sumBefore(ties_, part)), k_);
    code_.when(code_.both(isNeeded, code_.below(word(kLowestKey), floor)), [&] {
      listCandidates(part, code_.select(tiesAreTooFew, word(kLowestKey), code_.add(floor, -1)));
    });
  }

  /// The search has ended with the lowest key that is chosen, and with how many of those are.
  void writeResult(Value part) {
    Value wantedTies = read(rank_);
    auto chosenBefore = [&](Value end) {
      return code_.add(sumBefore(above_, end), lesser(sumBefore(ties_, end), wantedTies));
    };
    Value tiesLeft = code_.sub(wantedTies, lesser(sumBefore(ties_, part), wantedTies));
    radix::copyChosen(kernel_, candidates(part), at(indices_, startOf(part)), read(prefix_),
                      tiesLeft, code_.advance(kernel_.result(0), word_, chosenBefore(part)));
    code_.when(code_.below(part, 1), [&] {
      Value chosen = code_.resize(chosenBefore(code_.index(parts_.count())), code_.indexType());
      code_.loop(chosen, code_.index(k_), 1, [&](Value place) {
        kernel_.store(kernel_.result(0), {place}, word(size_), nullptr);
      });
    });
  }

  KernelBuilder& kernel_;
  CodeBuilder& code_;
  Type word_;
  Value input_;
  int64_t size_;
  int64_t k_;
  Blocks parts_;

  Array floor_ = reserve(1);
  Array prefix_ = reserve(1);
  Array rank_ = reserve(1);
  // For each part: its candidates, and its elements above the floor or the k-th key and equal to
  // it.
  Array counts_ = reserve(parts_.count());
  Array above_ = reserve(parts_.count());
  Array ties_ = reserve(parts_.count());
  Array histograms_ = reserve(parts_.count() * radix::kDigits);
  // A part's candidates start where the part does.
  Array keys_ = reserve(size_);
  Array indices_ = reserve(size_);
};

} // namespace

void emitLargest(KernelBuilder& kernel, LargestOp largest) {
  LargestEmitter(kernel, largest).emit();
}

} // namespace tb::cpu
