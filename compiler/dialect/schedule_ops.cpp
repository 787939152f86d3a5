#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {
namespace {

LogicalResult verifyBucket(Operation* op) {
  if (op->getNumOperands() == 0)
    return op->emitOpError() << "needs an operand";
  if (failed(verify::types(op, "results", op->getResultTypes(), op->getOperandTypes())))
    return failure();
  return verify::resultElements(op, op->getOperands());
}

} // namespace

LogicalResult FusionOp::verifyRegions() {
  return verify::region(*this, *getBody(), getOperandTypes(), getResultTypes());
}

LogicalResult AllReduceStartOp::verify() {
  for (const Value result : getResults())
    if (!result.hasOneUse() || !isa<AllReduceWaitOp>(*result.user_begin()))
      return emitOpError() << "needs an 'all_reduce_wait' as the one use of each result";
  return verifyBucket(*this);
}

LogicalResult AllReduceWaitOp::verify() {
  if (failed(verifyBucket(*this)))
    return failure();
  auto start = getInputs().front().getDefiningOp<AllReduceStartOp>();
  if (!start || !llvm::equal(start.getResults(), getInputs()))
    return emitOpError() << "needs the results of one 'all_reduce_start', in order";
  return success();
}

} // namespace tb
