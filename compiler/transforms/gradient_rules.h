// The table of gradient rules: one for each differentiable op.

#pragma once

#include "compiler/dialect/build.h"

namespace tb {

/// Given the gradient of an op's result, builds that of the float operand at `operand`. Returns
/// null where that is zero.
using GradientRule = mlir::Value (*)(const TensorBuilder& builder, mlir::Operation* op,
                                     unsigned operand, mlir::Value gradient);

/// Null if the op has no rule.
GradientRule findGradientRule(mlir::OperationName name);

} // namespace tb
