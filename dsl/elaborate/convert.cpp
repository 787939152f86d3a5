#include "dsl/elaborate/convert.h"

#include <cmath>

namespace tb::dsl {
namespace {

Category categoryOf(DType dtype) {
  return isFloat(dtype) ? Category::Real : isInteger(dtype) ? Category::Integer : Category::Boolean;
}

Category categoryOf(const Value& value) {
  if (const auto* tensor = value.getIf<Tensor>())
    return categoryOf(tensor->dtype());
  if (const auto* list = value.getIf<List>()) {
    Category highest = Category::Boolean;
    for (const Value& element : list->elements())
      highest = std::max(highest, categoryOf(element));
    return highest;
  }
  return value.is<double>() ? Category::Real
         : value.is<bool>() ? Category::Boolean
                            : Category::Integer;
}

/// Settings and the facts of `run` are f64 scalars. Like literals, they adapt to what they meet.
bool isSettingLike(const Tensor& tensor) {
  return tensor.rank() == 0 && tensor.dtype() == DType::F64;
}

DType commonFloat(llvm::ArrayRef<Tensor> tensors, std::string_view user) {
  const auto any = [&](auto predicate) { return llvm::any_of(tensors, predicate); };
  const bool hasF32 = any([](const Tensor& t) { return t.dtype() == DType::F32; });
  const bool hasF64 =
      any([](const Tensor& t) { return t.dtype() == DType::F64 && !isSettingLike(t); });
  if (hasF32 && hasF64)
    throw Error("type-mismatch", "operands of {} mix f32 and f64", user)
        .help("convert one of them: `cast(x, f32)`");
  if (hasF32 || hasF64)
    return hasF32 ? DType::F32 : DType::F64;
  const auto isWide = [](const Tensor& t) {
    return t.dtype() == DType::F64 || t.dtype() == DType::I64;
  };
  const bool hasNarrowArray = any([&](const Tensor& t) { return t.rank() > 0 && !isWide(t); });
  return any(isWide) && !hasNarrowArray ? DType::F64 : DType::F32;
}

Graph::Number toNumber(const Value& scalar, DType dtype) {
  if (const auto* truth = scalar.getIf<bool>())
    return int64_t{*truth};
  const double real = scalar.asReal("an element");
  if (isFloat(dtype))
    return real;
  if (dtype == DType::Bool)
    return int64_t{real != 0};
  const double bound = dtype == DType::I32 ? 0x1p31 : 0x1p63;
  const auto* integer = scalar.getIf<int64_t>();
  if (integer != nullptr && dtype == DType::I64)
    return *integer;
  if (std::isnan(real) || real < -bound || real >= bound)
    throw Error("overflow", "{} does not fit in {}", scalar.text(), nameOf(dtype));
  return static_cast<int64_t>(real);
}

void flatten(const Value& value, DType dtype, std::vector<Graph::Number>& numbers) {
  if (const auto* list = value.getIf<List>())
    for (const Value& element : list->elements())
      flatten(element, dtype, numbers);
  else
    numbers.push_back(toNumber(value, dtype));
}

Tensor broadcast(Graph& graph, const Tensor& input, DimsRef shape) {
  if (input.shape() == shape)
    return input;
  const int64_t offset = std::ssize(shape) - input.rank();
  Dims axes;
  for (const auto [axis, size] : llvm::enumerate(input.shape())) {
    if (offset < 0 || (size != 1 && size != shape[offset + axis]))
      throw Error("shape-mismatch", "{} does not broadcast to {}", input.type.text(),
                  shapeText(shape));
    if (size != 1)
      axes.push_back(offset + static_cast<int64_t>(axis));
  }
  return graph.emit("broadcast", reshape(graph, input, pick(shape, axes)),
                    {input.dtype(), Dims(shape)}, {{"axes", axes}});
}

/// Sizes alone miss this mistake where a width happens to equal the batch.
void checkBatchesAlign(llvm::ArrayRef<Value> operands, DimsRef common, std::string_view user) {
  for (const Value& operand : operands) {
    const auto* tensor = operand.getIf<Tensor>();
    if (tensor != nullptr && tensor->isInput && tensor->rank() < std::ssize(common))
      throw Error(
          "shape-mismatch", "{} would spread the samples of an input {} along axis {} of {}", user,
          shapeText(tensor->shape()), std::ssize(common) - tensor->rank(), shapeText(common))
          .help("give the input as many axes as the other operand, with `unsqueeze`");
  }
}

} // namespace

Dims shapeOfOperand(const Value& value, std::string_view what) {
  if (const auto* tensor = value.getIf<Tensor>())
    return tensor->shape();
  if (value.isNumber() || value.is<bool>())
    return {};
  if (!value.is<List>())
    throw value.mustBe(what, "a number or a tensor");
  const std::vector<Value>& elements = value.asList(what);
  std::optional<Dims> inner;
  for (const Value& element : elements) {
    if (element.is<Tensor>())
      throw value.mustBe(what, "a tensor").help("`stack` and `concat` join tensors");
    const Dims shape = shapeOfOperand(element, "an element of a tensor");
    if (inner && shape != *inner)
      throw Error("shape-mismatch", "the rows of a tensor differ in shape: {} and {}",
                  shapeText(*inner), shapeText(shape));
    inner = shape;
  }
  Dims shape = inner.value_or(Dims());
  shape.insert(shape.begin(), std::ssize(elements));
  checkShape(shape);
  return shape;
}

DType commonType(llvm::ArrayRef<Value> operands, Category least, std::string_view user) {
  std::vector<Tensor> tensors;
  for (const Value& operand : operands) {
    least = std::max(least, categoryOf(operand));
    if (const auto* tensor = operand.getIf<Tensor>())
      tensors.push_back(*tensor);
  }
  if (least == Category::Real)
    return commonFloat(tensors, user);
  if (least == Category::Boolean)
    return DType::Bool;
  const bool hasI64 =
      llvm::any_of(tensors, [](const Tensor& t) { return t.dtype() == DType::I64; });
  return hasI64 ? DType::I64 : DType::I32;
}

Dims commonShape(llvm::ArrayRef<Value> operands, std::string_view user) {
  const std::string what = fmt::format("an operand of {}", user);
  std::vector<Dims> shapes;
  size_t rank = 0;
  for (const Value& operand : operands)
    rank = std::max(rank, shapes.emplace_back(shapeOfOperand(operand, what)).size());

  Dims common(rank, 1);
  for (const Dims& shape : shapes) {
    for (const auto [i, size] : llvm::enumerate(shape)) {
      const size_t axis = rank - shape.size() + i;
      if (size != 1 && common[axis] != 1 && size != common[axis])
        throw Error("shape-mismatch", "operands of {} differ on axis {}: {} and {}", user, axis,
                    common[axis], size);
      common[axis] = std::max(common[axis], size);
    }
  }

  // An operand of lower rank may fill no axis that the operands of full rank leave at 1.
  for (const Dims& shape : shapes) {
    for (const auto [i, size] : llvm::enumerate(shape)) {
      const size_t axis = rank - shape.size() + i;
      const auto fills = [&](const Dims& other) {
        return other.size() == rank && other[axis] == common[axis];
      };
      if (size == 1 || llvm::any_of(shapes, fills))
        continue;
      const Dims& full = *llvm::find_if(shapes, [&](const Dims& s) { return s.size() == rank; });
      if (elementCount(full) == 1)
        continue;
      throw Error("shape-mismatch", "operands of {} are {} and {}, which would both stretch to {}",
                  user, shapeText(full), shapeText(shape), shapeText(common))
          .help("give them one shape with `reshape`; to pair every element with every other, give "
                "them the same number of axes");
    }
  }
  checkBatchesAlign(operands, common, user);
  return common;
}

Tensor convert(Graph& graph, const Value& operand, const TensorType& type) {
  checkShape(type.shape);
  const Dims shape = shapeOfOperand(operand, "this value");
  if (const auto* tensor = operand.getIf<Tensor>()) {
    const bool casts = tensor->dtype() != type.dtype;
    return broadcast(graph, casts ? graph.emit("cast", *tensor, {type.dtype, shape}) : *tensor,
                     type.shape);
  }
  std::vector<Graph::Number> numbers;
  flatten(operand, type.dtype, numbers);
  if (shape.empty())
    return graph.constant(type, numbers);
  return broadcast(graph, graph.constant({type.dtype, shape}, numbers), type.shape);
}

Tensor toTensor(Graph& graph, const Value& operand, std::string_view what) {
  const Dims shape = shapeOfOperand(operand, what);
  return convert(graph, operand, {commonType(operand, Category::Boolean, what), shape});
}

Tensor reshape(Graph& graph, const Tensor& input, DimsRef shape) {
  if (input.shape() == shape)
    return input;
  Tensor result = graph.emit("reshape", input, {input.dtype(), Dims(shape)});
  result.limit = input.limit;
  return result;
}

} // namespace tb::dsl
