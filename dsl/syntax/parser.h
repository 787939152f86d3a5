#pragma once

#include "dsl/syntax/ast.h"

namespace tb::dsl {

/// Throws an Error at the first mistake. The tree's depth is bounded, so it is safe to recurse on.
ast::File parse(const SourceFile& source);

} // namespace tb::dsl
