// Emits `add_at`. A task copies a block of the base, finds that block's values by bisection, and
// adds them. Where the result has taken the base's place, it touches only the elements that change.

#include "compiler/codegen/common/pointwise.h"
#include "compiler/codegen/common/selection.h"
#include "compiler/codegen/cpu/emitters.h"

using namespace mlir;

namespace tb::cpu {

void emitAddAt(KernelBuilder& kernel, AddAtOp op) {
  CodeBuilder& code = kernel.code();
  Blocks blocks = Blocks::atMost(shapeOf(op).front(), kElementsPerTask, code.lanes());
  auto elementOf = [&](Value tensor, Coord at, Value mask = nullptr) {
    Point point{{at}, at, mask};
    return kernel.evaluate(tensor, point);
  };
  auto indexAt = [&](Value place) { return elementOf(op.getIndices(), {place}); };
  auto countBelow = [&](Value bound) {
    return emitCountBelow(code, shapeOf(op.getIndices()).front(), bound, indexAt);
  };

  kernel.addPhase({blocks.count()}, [&](ArrayRef<Value> task) {
    Block owned = kernel.block(blocks, task[0]);
    Value result = kernel.result(0);
    bool isOperand = isa<BlockArgument>(viewedValue(op.getBase()));
    code.when(isOperand ? code.differ(kernel.addressOf(op.getBase()), result) : nullptr, [&] {
      kernel.forEachVector(owned, [&](Coord at, Value mask) {
        kernel.store(result, at, elementOf(op.getBase(), at, mask), mask);
      });
    });
    Value first = countBelow(owned.begin);
    code.loop(first, countBelow(owned.end), 1, [&](Value place) {
      Coord at{code.resize(indexAt(place), code.indexType())};
      // Indices that are out of order must not reach another task's block.
      code.when(code.below(code.sub(at.base, owned.begin), owned.length), [&] {
        Value old = kernel.load(result, elementType(op), at, nullptr);
        Value sum = emitCombine(code, Combiner::Sum, old, elementOf(op.getValues(), {place}));
        kernel.store(result, at, sum, nullptr);
      });
    });
  });
}

} // namespace tb::cpu
