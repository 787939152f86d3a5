// A short way for passes to write tensor code.

#pragma once

#include "compiler/dialect/ops.h"
#include "compiler/dialect/shapes.h"

namespace tb {

/// Creates ops at a builder's insertion point, all with one location. The arguments must make a
/// valid op. Where the op would change nothing, its operand is returned instead.
class TensorBuilder {
public:
  TensorBuilder(mlir::OpBuilder& builder, mlir::Location loc) : builder_(builder), loc_(loc) {}

  mlir::OpBuilder& builder() const { return builder_; }
  mlir::Location loc() const { return loc_; }

  template <typename Op, typename... Args>
  mlir::Value create(Args&&... args) const {
    return Op::create(builder_, loc_, std::forward<Args>(args)...);
  }

  mlir::Value constant(mlir::DenseElementsAttr value) const { return create<ConstantOp>(value); }
  /// A constant with `value` in every element, whatever the element type.
  mlir::Value splat(mlir::RankedTensorType type, double value) const;
  mlir::Value splatLike(mlir::Value like, double value) const {
    return splat(tensorType(like), value);
  }
  mlir::Value zerosLike(mlir::Value like) const { return splatLike(like, 0); }
  mlir::Value iota(DimsRef shape, mlir::Type element, int64_t axis) const;

  mlir::Value neg(mlir::Value input) const { return create<NegOp>(input); }
  mlir::Value add(mlir::Value lhs, mlir::Value rhs) const { return create<AddOp>(lhs, rhs); }
  mlir::Value sub(mlir::Value lhs, mlir::Value rhs) const { return create<SubOp>(lhs, rhs); }
  mlir::Value mul(mlir::Value lhs, mlir::Value rhs) const { return create<MulOp>(lhs, rhs); }
  mlir::Value div(mlir::Value lhs, mlir::Value rhs) const { return create<DivOp>(lhs, rhs); }
  mlir::Value compare(Predicate predicate, mlir::Value lhs, mlir::Value rhs) const {
    return create<CompareOp>(predicate, lhs, rhs);
  }
  mlir::Value select(mlir::Value condition, mlir::Value onTrue, mlir::Value onFalse) const {
    return create<SelectOp>(condition, onTrue, onFalse);
  }
  mlir::Value cast(mlir::Value input, mlir::Type element) const;

  // In the ops that take a `shape`, it is the result's.
  mlir::Value broadcast(mlir::Value input, DimsRef shape, DimsRef axes) const;
  mlir::Value reshape(mlir::Value input, DimsRef shape) const;
  mlir::Value transpose(mlir::Value input, DimsRef permutation) const;
  mlir::Value reverse(mlir::Value input, DimsRef axes) const;
  /// Without `strides`, they are all 1.
  mlir::Value slice(mlir::Value input, DimsRef shape, DimsRef starts, DimsRef strides = {}) const;
  /// Without `strides`, they are all 1. Without `fill`, it is zero.
  mlir::Value pad(mlir::Value input, DimsRef shape, DimsRef starts, DimsRef strides = {},
                  mlir::Value fill = {}) const;
  mlir::Value concat(mlir::ValueRange inputs, int64_t axis) const;

  mlir::Value reduce(Combiner combiner, mlir::Value input, DimsRef axes) const;
  mlir::Value sum(mlir::Value input, DimsRef axes) const {
    return reduce(Combiner::Sum, input, axes);
  }

private:
  mlir::OpBuilder& builder_;
  mlir::Location loc_;
};

} // namespace tb
