#include "compiler/transforms/loop_residuals.h"

#include "compiler/dialect/loops.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tb {
namespace {

class Residuals {
public:
  Residuals(ScanOp forward, ScanOp backward)
      : forward_(forward), backward_(backward),
        builder_(OpBuilder::atBlockBegin(backward.getBody())) {}

  Value supply(Value value) {
    if (!isInside(forward_, value))
      return value;
    if (const Value known = supplied_.lookupOrNull(value))
      return known;
    Operation* op = value.getDefiningOp();
    if (isa_and_present<StopGradientOp, CustomGradientOp>(op))
      return supply(op->getOperand(0));
    if (op && (op->hasTrait<Pointwise>() || op->hasTrait<Indexing>() || isa<ConstantOp>(op))) {
      for (const Value operand : op->getOperands())
        supplied_.map(operand, supply(operand));
      return builder_.clone(*op, supplied_)->getResult(0);
    }
    supplied_.map(value, sliceOf(backward_, stackOf(forward_, value)));
    return supplied_.lookup(value);
  }

private:
  ScanOp forward_;
  ScanOp backward_;
  OpBuilder builder_;
  IRMapping supplied_;
};

} // namespace

void supplyResiduals(ScanOp forward, ScanOp backward) {
  Residuals residuals(forward, backward);
  backward.getBody()->walk([&](Operation* op) {
    for (OpOperand& operand : op->getOpOperands())
      operand.set(residuals.supply(operand.get()));
  });
}

} // namespace tb
