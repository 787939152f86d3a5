// What the targets' layout passes share.

#pragma once

#include "compiler/dialect/build.h"

namespace tb {

/// Replaces each contraction with what `lower` builds. An op that computes just what the
/// contraction did is marked as that product, so that targets can be compared there.
void replaceContractions(
    mlir::Operation* entry,
    llvm::function_ref<mlir::Value(mlir::Operation*, const TensorBuilder&)> lower);

} // namespace tb
