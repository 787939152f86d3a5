#include "compiler/transforms/replace_contractions.h"

#include "compiler/dialect/locations.h"

using namespace mlir;

namespace tb {

void replaceContractions(Operation* entry,
                         function_ref<Value(Operation*, const TensorBuilder&)> lower) {
  int64_t number = 0;
  entry->walk([&](Operation* op) {
    if (!isContraction(op))
      return;
    ++number;
    OpBuilder builder(op);
    const Value result = lower(op, TensorBuilder(builder, op->getLoc()));
    // An op that moves elements may be merged with its neighbours, and would pass the mark on.
    if (Operation* last = viewedValue(result).getDefiningOp(); !last->hasTrait<Indexing>())
      last->setLoc(markAsProduct(op->getLoc(), number));
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  });
}

} // namespace tb
