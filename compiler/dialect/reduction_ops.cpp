#include "compiler/dialect/verify.h"
#include "compiler/dialect/winograd.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tb {
namespace {

Dims reducedShape(Value input, DimsRef axes, int64_t partSize) {
  Dims shape = pick(shapeOf(input), otherAxes(axes, rankOf(input)));
  if (partSize > 0)
    shape.insert(shape.begin(),
                 llvm::divideCeilSigned(elementCount(pick(shapeOf(input), axes)), partSize));
  return shape;
}

Dims matmulShape(DimsRef lhs, DimsRef rhs) {
  Dims shape(lhs);
  shape.back() = rhs.back();
  return shape;
}

LogicalResult verifyMatmul(Operation* op, bool transposeLhs, bool transposeRhs) {
  const Value lhs = op->getOperand(0);
  const Value rhs = op->getOperand(1);
  if (rankOf(lhs) < 2)
    return op->emitOpError() << "needs operands with at least two axes";
  if (failed(verify::resultElements(op, op->getOperands())) ||
      failed(verify::rank(op, "a right operand", rhs, rankOf(lhs))))
    return failure();
  const Dims left = swapLastAxes(shapeOf(lhs), transposeLhs);
  Dims right(DimsRef(left).drop_back(2));
  right.append({left.back(), swapLastAxes(shapeOf(rhs), transposeRhs).back()});
  if (failed(verify::shape(op, "a right operand", rhs, swapLastAxes(right, transposeRhs))))
    return failure();
  return verify::shape(op, "a result", op->getResult(0), matmulShape(left, right));
}

/// The operands have the result's elements, or are both pairs that give an f32.
LogicalResult verifyFactors(Operation* op) {
  const bool arePairs = llvm::all_of(
      op->getOperands(), [](Value operand) { return elementType(operand).isInteger(); });
  if (arePairs && elementType(op->getResult(0)).isF32())
    return success();
  return verify::resultElements(op, op->getOperands());
}

/// What every kind of convolution shares, packed or not.
template <typename Op>
LogicalResult verifyConvForm(Op op, Value input, Value filter, Value output, int64_t filterRank,
                             int64_t paddingCount) {
  return failure(failed(verifyFactors(op)) || failed(verify::rank(op, "an input", input, 4)) ||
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

/// `filterAxes` says where the filter has its outputs, inputs, rows and columns.
template <typename Op>
LogicalResult verifyConv(Op op, Value input, Value filter, Value output,
                         DimsRef filterAxes = {0, 1, 2, 3}) {
  if (failed(verifyConvForm(op, input, filter, output, 4, 4)) ||
      failed(verify::atLeast(op, "padding", op.getPadding(), 0)) ||
      failed(verify::atLeast(op, "groups", op.getGroups(), 1)) ||
      failed(verifyGroups(op, input, output, op.getGroups())))
    return failure();
  Dims filterShape(shapeOf(filter));
  filterShape[filterAxes[1]] = shapeOf(input).back() / op.getGroups();
  if (failed(verify::shape(op, "a filter", filter, filterShape)))
    return failure();
  return verify::shape(op, "an output", output,
                       convShape(shapeOf(input), pick(filterShape, filterAxes), op.getStrides(),
                                 op.getDilations(), op.getPadding()));
}

} // namespace

void ReduceOp::build(OpBuilder& builder, OperationState& state, Combiner combiner, Value input,
                     DimsRef axes, int64_t partSize) {
  build(builder, state, tensorType(input).clone(reducedShape(input, axes, partSize)), combiner,
        input, axes, partSize);
}

LogicalResult ReduceOp::verify() {
  if (failed(verify::resultElements(*this, getInput())) ||
      failed(verify::increasingAxes(*this, getAxes(), rankOf(getInput()))) ||
      failed(verify::atLeast(*this, "part_size", getPartSize(), 0)))
    return failure();
  return verify::shape(*this, "a result", getResult(),
                       reducedShape(getInput(), getAxes(), getPartSize()));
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
  build(builder, state, tensorType(lhs).clone(matmulShape(shapeOf(lhs), shapeOf(rhs))), lhs, rhs);
}

LogicalResult MatmulOp::verify() { return verifyMatmul(*this, false, false); }

LogicalResult LibraryMatmulOp::verify() {
  return verifyMatmul(*this, getTransposeLhs(), getTransposeRhs());
}

LogicalResult ConvOp::verify() { return verifyConv(*this, getInput(), getFilter(), getResult()); }

LogicalResult ConvInputGradOp::verify() {
  return verifyConv(*this, getResult(), getFilter(), getOutput());
}

LogicalResult ConvFilterGradOp::verify() {
  return verifyConv(*this, getInput(), getResult(), getOutput());
}

Value LibraryConvOp::getInput() { return getKind() == ConvKind::Input ? getResult() : getLhs(); }

Value LibraryConvOp::getFilter() { return getKind() == ConvKind::Filter ? getResult() : getRhs(); }

Value LibraryConvOp::getOutput() {
  if (getKind() == ConvKind::Output)
    return getResult();
  return getKind() == ConvKind::Input ? getLhs() : getRhs();
}

LogicalResult LibraryConvOp::verify() {
  return verifyConv(*this, getInput(), getFilter(), getOutput(), {0, 3, 1, 2});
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
  if (getMethod() != ConvMethod::Direct && elementType(getInput()).isInteger())
    return emitOpError() << "takes pairs only by the direct method";
  if (getMethod() == ConvMethod::Depthwise) {
    result.back() = shapeOf(getInput()).back();
    return failure(failed(verify::shape(*this, "an output", getResult(), result)) ||
                   failed(verify::shape(*this, "a filter", getFilter(),
                                        {1, 1, shape[2], shape[3], 1, result.back()})));
  }
  if (getMethod() == ConvMethod::Winograd) {
    if (getStrides() != DimsRef{1, 1} || getDilations() != DimsRef{1, 1})
      return emitOpError() << "has no stride or dilation by Winograd's method";
    shape[2] = shape[3] = winograd::kInputs;
  }
  const int64_t groups = shape.front();
  shape[1] = llvm::divideCeilSigned(shapeOf(getResult()).back() / groups, shape.back());
  shape[4] = shapeOf(getInput()).back() / groups;
  return verify::shape(*this, "a filter", getFilter(), shape);
}

} // namespace tb
