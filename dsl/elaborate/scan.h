#pragma once

#include "dsl/elaborate/builtins.h"

namespace tb::dsl {

/// The builtin `scan`. Its function runs once here, and its tensor operations become the loop.
Value scan(const BuiltinCall& call);

} // namespace tb::dsl
