#pragma once

#include "dsl/elaborate/builtins.h"

namespace tb::dsl {

/// The builtin `scan`. Its function runs once here, and its tensor operations become the loop.
Value scan(const BuiltinCall& call);

/// The builtin `all_gather`, which is a loop over the ranks.
Value allGather(const BuiltinCall& call);

} // namespace tb::dsl
