// What `value.name` and `value[...]` mean.

#pragma once

#include "dsl/elaborate/graph.h"
#include "dsl/elaborate/value.h"
#include "dsl/syntax/ast.h"

namespace tb::dsl {

/// An ast::Subscript, evaluated. An absent part is None.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a variant only seems able to throw.
struct Subscript {
  ast::Subscript::Kind kind;
  Value start;
  Value stop;
  Value step;
};

Value selectField(const Value& base, std::string_view name);

Value applySubscripts(Graph& graph, const Value& base, llvm::ArrayRef<Subscript> subscripts);

} // namespace tb::dsl
