#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {
namespace {

LogicalResult verifyBucket(Operation* op) {
  if (op->getNumOperands() == 0)
    return op->emitOpError() << "needs an operand";
  return verify::types(op, "results", op->getResultTypes(), op->getOperandTypes());
}

template <typename Wait>
LogicalResult verifyStart(Operation* op) {
  for (const Value result : op->getResults())
    if (!result.hasOneUse() || !isa<Wait>(*result.user_begin()))
      return op->emitOpError() << "needs an '" << Wait::getOperationName().split('.').second
                               << "' as the one use of each result";
  return verifyBucket(op);
}

template <typename Start>
LogicalResult verifyWait(Operation* op) {
  if (failed(verifyBucket(op)))
    return failure();
  auto start = op->getOperand(0).getDefiningOp<Start>();
  if (!start || !llvm::equal(start.getResults(), op->getOperands()))
    return op->emitOpError() << "needs the results of one '"
                             << Start::getOperationName().split('.').second << "', in order";
  return success();
}

} // namespace

LogicalResult FusionOp::verifyRegions() {
  return verify::region(*this, *getBody(), getOperandTypes(), getResultTypes());
}

LogicalResult AllReduceStartOp::verify() {
  return success(succeeded(verifyStart<AllReduceWaitOp>(*this)) &&
                 succeeded(verify::resultElements(*this, getInputs())));
}

LogicalResult AllReduceWaitOp::verify() { return verifyWait<AllReduceStartOp>(*this); }

LogicalResult AllGatherStartOp::verify() { return verifyStart<AllGatherWaitOp>(*this); }

LogicalResult AllGatherWaitOp::verify() {
  return success(succeeded(verifyWait<AllGatherStartOp>(*this)) &&
                 succeeded(verify::gathered(*this)));
}

} // namespace tb
