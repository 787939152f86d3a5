#include "compiler/codegen/common/flops.h"

#include "compiler/dialect/shapes.h"
#include "compiler/dialect/winograd.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tb {
namespace {

/// The terms of each element of `output`, for a filter whose first axis is the output's channel.
int64_t termsOf(Value output, Value filter) {
  return elementCount(shapeOf(output)) * elementCount(shapeOf(filter).drop_front());
}

int64_t termsOf(PackedConvOp conv) {
  const DimsRef filter = shapeOf(conv.getFilter());
  const bool isWinograd = conv.getMethod() == ConvMethod::Winograd;
  const int64_t taps = isWinograd ? winograd::kTaps * winograd::kTaps : filter[2] * filter[3];
  return elementCount(shapeOf(conv)) * taps * filter[4];
}

} // namespace

int64_t flopsOf(Operation* op) {
  if (op == nullptr)
    return 0;
  const int64_t terms =
      llvm::TypeSwitch<Operation*, int64_t>(op)
          .Case([](PackedConvOp conv) { return termsOf(conv); })
          .Case([](ConvFilterGradOp grad) { return termsOf(grad.getOutput(), grad); })
          .Case([](LibraryConvOp conv) { return termsOf(conv.getOutput(), conv.getFilter()); })
          .Case([](LibraryMatmulOp matmul) {
            return elementCount(shapeOf(matmul)) *
                   swapLastAxes(shapeOf(matmul.getLhs()), matmul.getTransposeLhs()).back();
          })
          .Default(int64_t{0});
  const bool arePairs = terms > 0 && elementType(op->getOperand(0)).isInteger();
  const auto joined = op->getAttrOfType<IntegerAttr>(kJoinedGroups);
  return (arePairs ? 4 : 2) * terms / (joined ? std::max<int64_t>(joined.getInt(), 1) : 1);
}

} // namespace tb
