#pragma once

#include "compiler/dialect/ops.h"

namespace tb {

/// An integer attribute of a convolution in which that many groups were joined into each one.
inline constexpr llvm::StringLiteral kJoinedGroups = "joined_groups";

/// Twice the multiply-adds that a contraction in a target's layout takes if it is computed
/// directly, without the zeros between joined groups. Zero for any other op, and for null.
int64_t flopsOf(mlir::Operation* op);

} // namespace tb
