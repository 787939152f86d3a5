// What the back ends' emitters of `largest` and `add_at` share.

#pragma once

#include "compiler/codegen/common/code_builder.h"

namespace tb {

/// The key of minus infinity. `largest` chooses only elements with a higher one.
inline constexpr int64_t kLowestKey = 0x007FFFFF;

/// For an f32, an i32 whose unsigned order is that in which `largest` ranks it.
mlir::Value emitOrderKey(CodeBuilder& code, mlir::Value number);

/// How many of `count` increasing i32s are less than the index `bound`. `at` gives each.
mlir::Value emitCountBelow(CodeBuilder& code, int64_t count, mlir::Value bound,
                           llvm::function_ref<mlir::Value(mlir::Value place)> at);

} // namespace tb
