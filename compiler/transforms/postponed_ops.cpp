#include "compiler/transforms/postponed_ops.h"

using namespace mlir;

namespace tb {
namespace {

using Ticket = std::pair<Operation*, size_t>;

SmallVector<Operation*> inOrder(SmallVector<Ticket> tickets) {
  llvm::sort(tickets, llvm::less_second());
  return llvm::to_vector(llvm::make_first_range(tickets));
}

} // namespace

SmallVector<Operation*> PostponedOps::takeNeededBy(Operation* op) {
  SmallVector<Ticket> needed;
  SmallVector<Value> values(op->getOperands());
  while (!values.empty()) {
    auto found = tickets_.find(values.pop_back_val().getDefiningOp());
    if (found == tickets_.end())
      continue;
    needed.push_back(*found);
    llvm::append_range(values, found->first->getOperands());
    tickets_.erase(found);
  }
  return inOrder(std::move(needed));
}

SmallVector<Operation*> PostponedOps::takeAll() {
  SmallVector<Ticket> all(tickets_.begin(), tickets_.end());
  tickets_.clear();
  return inOrder(std::move(all));
}

} // namespace tb
