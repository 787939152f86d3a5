// The values of the reference interpreter.

#pragma once

#include "compiler/dialect/shapes.h"

#include "mlir/IR/BuiltinTypes.h"

#include <vector>

namespace tb::reference {

/// One element: a float of any width in `real`, or an integer or a boolean in `integer`. The other
/// field stays 0, so that an op that only moves or sums elements need not know which they are.
struct Scalar {
  double real = 0;
  int64_t integer = 0;
};

/// The position of `index` in row-major order.
inline int64_t positionOf(DimsRef index, DimsRef shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return position;
}

/// Calls `visit(index)` for each index of `shape`, in row-major order.
template <typename Visit>
void forEachIndex(DimsRef shape, Visit visit) {
  Dims index(shape.size(), 0);
  for (int64_t left = elementCount(shape); left > 0; --left) {
    visit(DimsRef(index));
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      if (++index[axis] < shape[axis])
        break;
      index[axis] = 0;
    }
  }
}

class Tensor {
public:
  /// All zeros.
  explicit Tensor(mlir::Type type)
      : type_(mlir::cast<mlir::RankedTensorType>(type)), shape_(type_.getShape()),
        elements_(type_.getNumElements()) {}

  mlir::RankedTensorType type() const { return type_; }
  bool isFloat() const { return mlir::isa<mlir::FloatType>(type_.getElementType()); }
  DimsRef shape() const { return shape_; }
  int64_t size() const { return std::ssize(elements_); }

  Scalar& operator[](int64_t position) { return elements_[position]; }
  const Scalar& operator[](int64_t position) const { return elements_[position]; }
  Scalar& at(DimsRef index) { return elements_[positionOf(index, shape_)]; }
  const Scalar& at(DimsRef index) const { return elements_[positionOf(index, shape_)]; }

  auto begin() { return elements_.begin(); }
  auto end() { return elements_.end(); }
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }

private:
  mlir::RankedTensorType type_;
  DimsRef shape_;
  std::vector<Scalar> elements_;
};

} // namespace tb::reference
