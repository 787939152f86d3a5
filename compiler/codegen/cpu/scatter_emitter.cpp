// Emits `scatter_add`. A task owns a block of the result's rows and reads all the indices, adding
// the updates that fall in its block. No row has two writers, so there are no atomics, and the
// order of the sums is fixed.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/cpu/emitters.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// Each block of rows reads the indices again, so there are only enough to occupy the cores.
constexpr int64_t kMaxRowBlocks = 32;

} // namespace

void emitScatterAdd(KernelBuilder& kernel, ScatterAddOp scatter) {
  CodeBuilder& code = kernel.code();
  CoordMath& math = kernel.math();
  Type element = elementType(scatter);
  ArrayRef<int64_t> indexShape = shapeOf(scatter.getIndices());
  ArrayRef<int64_t> rowShape = shapeOf(scatter).drop_front(scatter.getBatchRank() + 1);
  int64_t rowSize = ShapedType::getNumElements(rowShape);
  int64_t rowCount = shapeOf(scatter)[scatter.getBatchRank()];
  int64_t batchCount = ShapedType::getNumElements(indexShape.take_front(scatter.getBatchRank()));
  int64_t updateCount = ShapedType::getNumElements(indexShape) / batchCount;

  Blocks rows = Blocks::atMost(rowCount, std::max(kElementsPerTask / rowSize,
                                                  llvm::divideCeilSigned(rowCount, kMaxRowBlocks)));
  Blocks batches =
      Blocks::atMost(batchCount, kElementsPerTask / ((rows.blockSize + updateCount) * rowSize));

  auto addUpdate = [&](Value update, Value target, const Coords& indexCoords) {
    kernel.forEachVector(kernel.whole(rowSize), [&](Coord column, Value mask) {
      Point point{indexCoords, math.add(math.mul({update}, rowSize), column), mask};
      point.coords.append(math.unflatten(column, rowShape));
      Value sum = emitCombine(code, Combiner::Sum, kernel.load(target, element, column, mask),
                              kernel.evaluate(scatter.getUpdates(), point));
      kernel.store(target, column, sum, mask);
    });
  };

  kernel.addPhase({batches.count(), rows.count()}, [&](ArrayRef<Value> task) {
    Block owned = kernel.block(rows, task[1]);
    kernel.forEach(kernel.block(batches, task[0]), [&](Value batch) {
      auto rowAddress = [&](Value row) {
        return code.advance(kernel.result(0), element,
                            code.mul(code.add(code.mul(batch, rowCount), row), rowSize));
      };
      kernel.forEach(owned, [&](Value row) {
        kernel.forEachVector(kernel.whole(rowSize), [&](Coord column, Value mask) {
          kernel.store(rowAddress(row), column, code.zero(element), mask);
        });
      });
      Value first = code.mul(batch, updateCount);
      code.loop(first, code.add(first, updateCount), 1, [&](Value update) {
        Point point{math.unflatten({update}, indexShape), Coord{update}};
        Value row = code.resize(kernel.evaluate(scatter.getIndices(), point), update.getType());
        code.when(code.below(code.sub(row, owned.begin), owned.length),
                  [&] { addUpdate(update, rowAddress(row), point.coords); });
      });
    });
  });
}

} // namespace tb::cpu
