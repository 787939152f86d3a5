#include "compiler/transforms/replace_contractions.h"

#include "compiler/dialect/locations.h"

using namespace mlir;

namespace tb {
namespace {

/// Looks through a slice that only drops the padding at the end of a library's rows.
Value withPaddedRows(Value result) {
  auto slice = result.getDefiningOp<SliceOp>();
  const bool onlyTrimsRows = slice && isLibraryCall(slice.getInput().getDefiningOp()) &&
                             shapeOf(slice).drop_back() == shapeOf(slice.getInput()).drop_back();
  return onlyTrimsRows ? slice.getInput() : result;
}

} // namespace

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
    if (Operation* last = viewedValue(withPaddedRows(result)).getDefiningOp();
        !last->hasTrait<Indexing>())
      last->setLoc(markAsProduct(op->getLoc(), number));
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  });
}

} // namespace tb
