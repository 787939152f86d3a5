// Questions about a `tb.fusion` that do not depend on the back end.

#pragma once

#include "compiler/dialect/ops.h"

namespace tb {

/// The values that the region yields, one for each result.
mlir::OperandRange yieldedValues(FusionOp fusion);

/// The op that sets the kernel's loop nest, or null for a plain loop. Reductions count only where
/// there is no other hero; all those of one fusion have the same shape and axes.
mlir::Operation* findHero(FusionOp fusion);

/// The fusions of a batch, or else just `fusion`.
llvm::SmallVector<FusionOp> partsOf(FusionOp fusion);

/// The op that computes a result, inside whichever part.
mlir::Operation* producerOf(FusionOp fusion, unsigned result);

/// Whether two fusions differ only in their operands and source locations.
bool computeAlike(FusionOp a, FusionOp b);

/// Whether any op needs more of an index than its row-major position.
bool needsCoordinates(FusionOp fusion);

/// Whether the result may share the operand's bytes: each element of the operand is then read
/// only while the result's element at the same place is computed.
bool canOverwrite(FusionOp fusion, unsigned operand, unsigned result);

} // namespace tb
