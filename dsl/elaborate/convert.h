// Brings values to one element type and one shape, as the dialect's ops require.

#pragma once

#include "dsl/elaborate/graph.h"
#include "dsl/elaborate/value.h"

namespace tb::dsl {

/// Each holds the values of those before it.
enum class Category { Boolean, Integer, Real };

/// The shape of a tensor, of a number, or of nested lists of numbers. Throws for anything else,
/// calling it `what`.
Dims shapeOfOperand(const Value& value, std::string_view what);

/// The element type in which to combine `operands`, of the category `least` or a higher one.
/// `user` names the operation in errors. docs/language.md gives the rules.
DType commonType(llvm::ArrayRef<Value> operands, Category least, std::string_view user);

/// Aligns shapes at their last axes and repeats axes of size 1, as NumPy does, but refuses to
/// stretch every operand when their ranks differ: that is how [N, 1] and [N] give [N, N].
Dims commonShape(llvm::ArrayRef<Value> operands, std::string_view user);

/// Casts and broadcasts an operand. Throws if its shape does not stretch to that of `type`.
Tensor convert(Graph& graph, const Value& operand, const TensorType& type);

/// An operand as a tensor of its own shape, and of its natural element type.
Tensor toTensor(Graph& graph, const Value& operand, std::string_view what);

Tensor reshape(Graph& graph, const Tensor& input, DimsRef shape);

} // namespace tb::dsl
