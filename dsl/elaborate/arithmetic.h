// Operators and elementwise functions. On constants they are worked out at once; on tensors they
// become ops.

#pragma once

#include "dsl/elaborate/graph.h"
#include "dsl/elaborate/value.h"

namespace tb::dsl {

/// Whether `name` is a function such as `sqrt` or `max`.
bool isUnaryFunction(std::string_view name);
bool isBinaryFunction(std::string_view name);

/// `name` is an operator's symbol or a function's name.
Value applyUnary(Graph& graph, std::string_view name, const Value& operand);
Value applyBinary(Graph& graph, std::string_view name, const Value& lhs, const Value& rhs);

/// Throws if the string is over the limit.
Value makeString(std::string text);

} // namespace tb::dsl
