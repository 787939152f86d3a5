// Emits `top_k` as an insertion sort that keeps only the best k. Most elements lose to the worst
// of those and cost one comparison, which suits a k that is small beside the row.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cpu/emitters.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// An element takes several comparisons, and none of them in a vector.
constexpr int64_t kCandidatesPerTask = kElementsPerTask / 4;

/// The best elements so far and their indices, in order. Both arrays have room for one more.
struct Ranking {
  Value values;
  Value indices;
};

void insert(KernelBuilder& kernel, const Ranking& ranking, Value count, Value value, Value index) {
  CodeBuilder& code = kernel.code();
  auto put = [&](Value place, Value newValue, Value newIndex) {
    kernel.store(ranking.values, {place}, newValue, nullptr);
    kernel.store(ranking.indices, {place}, newIndex, nullptr);
  };
  Value gap = code.local(count);
  code.repeat([&] {
    Value place = code.loadScalar(gap, count.getType());
    Value hasRival = code.below(code.index(0), place);
    Value ahead = code.select(hasRival, code.add(place, -1), place);
    Value rival = kernel.load(ranking.values, value.getType(), {ahead}, nullptr);
    Value advances = code.both(hasRival, emitRanksHigher(code, value, rival));
    code.when(
        advances,
        [&] {
          put(place, rival, kernel.load(ranking.indices, index.getType(), {ahead}, nullptr));
          code.store(gap, ahead);
        },
        [&] { put(place, value, index); });
    return advances;
  });
}

} // namespace

void emitTopK(KernelBuilder& kernel, TopKOp topK) {
  CodeBuilder& code = kernel.code();
  CoordMath& math = kernel.math();
  ArrayRef<int64_t> shape = shapeOf(topK.getInput());
  int64_t length = shape.back();
  int64_t k = shapeOf(topK).back();
  Type indexType = elementType(topK);
  Blocks rows =
      Blocks::atMost(ShapedType::getNumElements(shape.drop_back()), kCandidatesPerTask / length);

  kernel.addPhase({rows.count()}, [&](ArrayRef<Value> task) {
    Ranking ranking{kernel.allocateScratch(elementType(topK.getInput()), k + 1),
                    kernel.allocateScratch(indexType, k + 1)};
    kernel.forEach(kernel.block(rows, task[0]), [&](Value row) {
      Coords rowCoords = math.unflatten({row}, shape.drop_back());
      code.loop(code.index(length), [&](Value column) {
        Point point{rowCoords};
        point.coords.push_back({column});
        insert(kernel, ranking, code.min(column, k), kernel.evaluate(topK.getInput(), point),
               code.resize(column, indexType));
      });
      kernel.forEachVector(kernel.whole(k), [&](Coord place, Value mask) {
        kernel.store(kernel.result(0), math.add(math.mul({row}, k), place),
                     kernel.load(ranking.indices, indexType, place, mask), mask);
      });
    });
  });
}

} // namespace tb::cpu
