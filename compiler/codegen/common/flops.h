#pragma once

#include "compiler/dialect/ops.h"

namespace tb {

/// Twice the multiply-adds that a contraction in a target's layout takes if it is computed
/// directly. Zero for any other op, and for null.
int64_t flopsOf(mlir::Operation* op);

} // namespace tb
