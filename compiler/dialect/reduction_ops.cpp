#include "compiler/dialect/verify.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tb {
namespace {

Dims reducedShape(Value input, DimsRef axes) {
  return pick(shapeOf(input), otherAxes(axes, rankOf(input)));
}

Dims matmulShape(Value lhs, Value rhs) {
  Dims shape(shapeOf(lhs));
  shape.back() = shapeOf(rhs).back();
  return shape;
}

/// What every kind of convolution shares, packed or not.
template <typename Op>
LogicalResult verifyConvForm(Op op, Value input, Value filter, Value output, int64_t filterRank,
                             int64_t paddingCount) {
  return failure(failed(verify::resultElements(op, op->getOperands())) ||
                 failed(verify::rank(op, "an input", input, 4)) ||
                 failed(verify::rank(op, "a filter", filter, filterRank)) ||
                 failed(verify::rank(op, "an output", output, 4)) ||
                 failed(verify::count(op, "strides", op.getStrides(), 2)) ||
                 failed(verify::count(op, "dilations", op.getDilations(), 2)) ||
                 failed(verify::count(op, "padding", op.getPadding(), paddingCount)) ||
                 failed(verify::atLeast(op, "strides", op.getStrides(), 1)) ||
                 failed(verify::atLeast(op, "dilations", op.getDilations(), 1)));
}

LogicalResult verifyGroups(Operation* op, Value input, Value output, int64_t groups) {
  for (const int64_t channels : {shapeOf(input).back(), shapeOf(output).back()})
    if (channels % groups != 0)
      return op->emitOpError() << "cannot split " << channels << " channels into " << groups
                               << " groups";
  return success();
}

template <typename Op>
LogicalResult verifyConv(Op op, Value input, Value filter, Value output) {
  if (failed(verifyConvForm(op, input, filter, output, 4, 4)) ||
      failed(verify::atLeast(op, "padding", op.getPadding(), 0)) ||
      failed(verify::atLeast(op, "groups", op.getGroups(), 1)) ||
      failed(verifyGroups(op, input, output, op.getGroups())))
    return failure();
  Dims filterShape(shapeOf(filter));
  filterShape[1] = shapeOf(input).back() / op.getGroups();
  if (failed(verify::shape(op, "a filter", filter, filterShape)))
    return failure();
  return verify::shape(
      op, "an output", output,
      convShape(shapeOf(input), filterShape, op.getStrides(), op.getDilations(), op.getPadding()));
}

} // namespace

void ReduceOp::build(OpBuilder& builder, OperationState& state, Combiner combiner, Value input,
                     DimsRef axes) {
  build(builder, state, tensorType(input).clone(reducedShape(input, axes)), combiner, input, axes);
}

LogicalResult ReduceOp::verify() {
  if (failed(verify::resultElements(*this, getInput())) ||
      failed(verify::increasingAxes(*this, getAxes(), rankOf(getInput()))))
    return failure();
  return verify::shape(*this, "a result", getResult(), reducedShape(getInput(), getAxes()));
}

LogicalResult ScatterAddOp::verify() {
  return verify::indexedRows(*this, getResult(), getIndices(), getUpdates(), getBatchRank());
}

LogicalResult TopKOp::verify() {
  Dims shape(shapeOf(getInput()));
  if (shape.empty())
    return emitOpError() << "needs an operand with an axis";
  if (failed(verify::rank(*this, "a result", getResult(), std::ssize(shape))))
    return failure();
  const int64_t k = shapeOf(getResult()).back();
  if (k > shape.back())
    return emitOpError() << "takes " << k << " of " << shape.back() << " elements";
  shape.back() = k;
  return verify::shape(*this, "a result", getResult(), shape);
}

void MatmulOp::build(OpBuilder& builder, OperationState& state, Value lhs, Value rhs) {
  build(builder, state, tensorType(lhs).clone(matmulShape(lhs, rhs)), lhs, rhs);
}

LogicalResult MatmulOp::verify() {
  const DimsRef lhs = shapeOf(getLhs());
  if (lhs.size() < 2)
    return emitOpError() << "needs operands with at least two axes";
  if (failed(verify::resultElements(*this, getOperands())) ||
      failed(verify::rank(*this, "a right operand", getRhs(), std::ssize(lhs))))
    return failure();
  Dims rhs(lhs.drop_back(2));
  rhs.append({lhs.back(), shapeOf(getRhs()).back()});
  if (failed(verify::shape(*this, "a right operand", getRhs(), rhs)))
    return failure();
  return verify::shape(*this, "a result", getResult(), matmulShape(getLhs(), getRhs()));
}

LogicalResult ConvOp::verify() { return verifyConv(*this, getInput(), getFilter(), getResult()); }

LogicalResult ConvInputGradOp::verify() {
  return verifyConv(*this, getResult(), getFilter(), getOutput());
}

LogicalResult ConvFilterGradOp::verify() {
  return verifyConv(*this, getInput(), getResult(), getOutput());
}

LogicalResult PackedConvOp::verify() {
  if (failed(verifyConvForm(*this, getInput(), getFilter(), getResult(), 6, 2)) ||
      failed(verifyGroups(*this, getInput(), getResult(), shapeOf(getFilter()).front())))
    return failure();
  Dims result(shapeOf(getResult()));
  result.front() = shapeOf(getInput()).front();
  if (failed(verify::shape(*this, "an output", getResult(), result)))
    return failure();
  Dims shape(shapeOf(getFilter()));
  const int64_t groups = shape.front();
  shape[1] = llvm::divideCeilSigned(shapeOf(getResult()).back() / groups, shape.back());
  shape[4] = shapeOf(getInput()).back() / groups;
  return verify::shape(*this, "a filter", getFilter(), shape);
}

} // namespace tb
