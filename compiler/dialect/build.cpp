#include "compiler/dialect/build.h"

using namespace mlir;

namespace tb {
namespace {

Dims stridesOrOnes(DimsRef strides, DimsRef shape) {
  return strides.empty() ? Dims(shape.size(), 1) : Dims(strides);
}

} // namespace

Value TensorBuilder::splat(RankedTensorType type, double value) const {
  const Type element = type.getElementType();
  const Attribute scalar = isa<FloatType>(element)
                               ? Attribute(FloatAttr::get(element, value))
                               : IntegerAttr::get(element, static_cast<int64_t>(value));
  return constant(DenseElementsAttr::get(type, scalar));
}

Value TensorBuilder::iota(DimsRef shape, Type element, int64_t axis) const {
  return create<IotaOp>(RankedTensorType::get(shape, element), axis);
}

Value TensorBuilder::cast(Value input, Type element) const {
  if (elementType(input) == element)
    return input;
  return create<CastOp>(tensorType(input).clone(element), input);
}

Value TensorBuilder::broadcast(Value input, DimsRef shape, DimsRef axes) const {
  if (shapeOf(input) == shape)
    return input;
  return create<BroadcastOp>(tensorType(input).clone(shape), input, axes);
}

Value TensorBuilder::reshape(Value input, DimsRef shape) const {
  if (shapeOf(input) == shape)
    return input;
  return create<ReshapeOp>(tensorType(input).clone(shape), input);
}

Value TensorBuilder::transpose(Value input, DimsRef permutation) const {
  return llvm::is_sorted(permutation) ? input : create<TransposeOp>(input, permutation);
}

Value TensorBuilder::reverse(Value input, DimsRef axes) const {
  return axes.empty() ? input : create<ReverseOp>(input, axes);
}

Value TensorBuilder::slice(Value input, DimsRef shape, DimsRef starts, DimsRef strides) const {
  if (shapeOf(input) == shape)
    return input;
  return create<SliceOp>(tensorType(input).clone(shape), input, starts,
                         stridesOrOnes(strides, shape));
}

Value TensorBuilder::pad(Value input, DimsRef shape, DimsRef starts, DimsRef strides,
                         Value fill) const {
  if (shapeOf(input) == shape)
    return input;
  if (!fill)
    fill = splat(RankedTensorType::get({}, elementType(input)), 0);
  return create<PadOp>(tensorType(input).clone(shape), input, fill, starts,
                       stridesOrOnes(strides, shape));
}

Value TensorBuilder::concat(ValueRange inputs, int64_t axis) const {
  return inputs.size() == 1 ? inputs.front() : create<ConcatOp>(inputs, axis);
}

Value TensorBuilder::reduce(Combiner combiner, Value input, DimsRef axes) const {
  return axes.empty() ? input : create<ReduceOp>(combiner, input, axes);
}

} // namespace tb
