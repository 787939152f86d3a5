#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {
namespace {

/// An op that moves the elements of its operands gives a result of `shape`.
LogicalResult verifyResult(Operation* op, DimsRef shape) {
  return success(succeeded(verify::resultElements(op, op->getOperands())) &&
                 succeeded(verify::shape(op, "a result", op->getResult(0), shape)));
}

/// What `slice` and `pad` share: index i of `part` is index starts + i * strides of `whole`.
LogicalResult verifyPart(Operation* op, Value part, Value whole, DimsRef starts, DimsRef strides) {
  const int64_t rank = rankOf(op->getOperand(0));
  if (failed(verify::resultElements(op, op->getOperands())) ||
      failed(verify::rank(op, "a result", op->getResult(0), rank)) ||
      failed(verify::count(op, "starts", starts, rank)) ||
      failed(verify::count(op, "strides", strides, rank)) ||
      failed(verify::atLeast(op, "starts", starts, 0)) ||
      failed(verify::atLeast(op, "strides", strides, 1)))
    return failure();
  for (auto [axis, count, length] : llvm::enumerate(shapeOf(part), shapeOf(whole)))
    if (count > windowCount(length - starts[axis], 1, strides[axis]))
      return op->emitOpError() << "runs past the " << length << " elements of axis " << axis;
  return success();
}

/// What `window` and `overlap_add` share: `windows` are those of `whole`.
LogicalResult verifyWindows(Operation* op, Value whole, Value windows, int64_t axis, int64_t size,
                            int64_t stride) {
  if (failed(verify::resultElements(op, op->getOperands())) ||
      failed(verify::axis(op, axis, rankOf(whole))) ||
      failed(verify::atLeast(op, "size", size, 1)) ||
      failed(verify::atLeast(op, "stride", stride, 1)))
    return failure();
  return verify::shape(op, "windows", windows, windowShape(shapeOf(whole), axis, size, stride));
}

Dims concatShape(ValueRange inputs, int64_t axis) {
  Dims shape(shapeOf(inputs.front()));
  for (const Value input : inputs.drop_front())
    shape[axis] += shapeOf(input)[axis];
  return shape;
}

} // namespace

LogicalResult IotaOp::verify() { return verify::axis(*this, getAxis(), rankOf(getResult())); }

LogicalResult BroadcastOp::verify() {
  if (failed(verify::resultElements(*this, getInput())) ||
      failed(verify::increasingAxes(*this, getAxes(), rankOf(getResult()))))
    return failure();
  return verify::shape(*this, "an operand", getInput(), pick(shapeOf(getResult()), getAxes()));
}

LogicalResult ReshapeOp::verify() {
  const int64_t before = elementCount(shapeOf(getInput()));
  const int64_t after = elementCount(shapeOf(getResult()));
  if (before != after)
    return emitOpError() << "turns " << before << " elements into " << after;
  return verify::resultElements(*this, getInput());
}

void TransposeOp::build(OpBuilder& builder, OperationState& state, Value input,
                        DimsRef permutation) {
  build(builder, state, tensorType(input).clone(pick(shapeOf(input), permutation)), input,
        permutation);
}

LogicalResult TransposeOp::verify() {
  Dims sorted(getPermutation());
  llvm::sort(sorted);
  if (sorted != allAxes(rankOf(getInput())))
    return emitOpError() << "needs a permutation of " << rankOf(getInput()) << " axes, not ["
                         << getPermutation() << "]";
  return verifyResult(*this, pick(shapeOf(getInput()), getPermutation()));
}

void ReverseOp::build(OpBuilder& builder, OperationState& state, Value input, DimsRef axes) {
  build(builder, state, input.getType(), input, axes);
}

LogicalResult ReverseOp::verify() {
  if (failed(verify::increasingAxes(*this, getAxes(), rankOf(getInput()))))
    return failure();
  return verifyResult(*this, shapeOf(getInput()));
}

LogicalResult SliceOp::verify() {
  return verifyPart(*this, getResult(), getInput(), getStarts(), getStrides());
}

LogicalResult PadOp::verify() {
  if (failed(verify::rank(*this, "a fill", getFill(), 0)))
    return failure();
  return verifyPart(*this, getInput(), getResult(), getStarts(), getStrides());
}

void ConcatOp::build(OpBuilder& builder, OperationState& state, ValueRange inputs, int64_t axis) {
  build(builder, state, tensorType(inputs.front()).clone(concatShape(inputs, axis)), inputs, axis);
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty())
    return emitOpError() << "needs an operand";
  Dims shape(shapeOf(getInputs().front()));
  if (failed(verify::axis(*this, getAxis(), std::ssize(shape))))
    return failure();
  for (const Value input : getInputs()) {
    if (failed(verify::rank(*this, "an operand", input, std::ssize(shape))))
      return failure();
    shape[getAxis()] = shapeOf(input)[getAxis()];
    if (failed(verify::shape(*this, "an operand", input, shape)))
      return failure();
  }
  return verifyResult(*this, concatShape(getInputs(), getAxis()));
}

void WindowOp::build(OpBuilder& builder, OperationState& state, Value input, int64_t axis,
                     int64_t size, int64_t stride) {
  build(builder, state, tensorType(input).clone(windowShape(shapeOf(input), axis, size, stride)),
        input, axis, size, stride);
}

LogicalResult WindowOp::verify() {
  return verifyWindows(*this, getInput(), getResult(), getAxis(), getSize(), getStride());
}

LogicalResult OverlapAddOp::verify() {
  if (failed(verify::axis(*this, getAxis(), rankOf(getResult()))) ||
      failed(verify::rank(*this, "windows", getInput(), rankOf(getResult()) + 1)))
    return failure();
  const int64_t size = shapeOf(getInput())[getAxis() + 1];
  return verifyWindows(*this, getResult(), getInput(), getAxis(), size, getStride());
}

void GatherOp::build(OpBuilder& builder, OperationState& state, Value input, Value indices,
                     int64_t batchRank) {
  const Dims shape = gatherShape(shapeOf(input), shapeOf(indices), batchRank);
  build(builder, state, tensorType(input).clone(shape), input, indices, batchRank);
}

LogicalResult GatherOp::verify() {
  return verify::indexedRows(*this, getInput(), getIndices(), getResult(), getBatchRank());
}

} // namespace tb
