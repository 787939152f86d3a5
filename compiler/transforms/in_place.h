// Decides which values are written over others, and copies those that must be kept apart.

#pragma once

#include "compiler/dialect/ops.h"

namespace tb {

/// Whether the op that defines `result` may write it over `old`: nothing reads `old` later, and
/// the op itself reads each element before it writes there.
bool canTakeBytesOf(mlir::OpResult result, mlir::Value old);

/// The results that are written straight into a variable, and the name of that variable.
using Homes = llvm::DenseMap<mlir::Value, mlir::StringAttr>;

/// Inserts copies until every collective may overwrite its operands, and the storage of every
/// stored value can be its variable. Stores then have nothing left to do.
Homes makeInPlace(mlir::Block& entry);

/// The same for a loop's region: each yielded value gets a storage of its own, which can be the
/// carried tensor or the slice of the stack.
void makeInPlace(ScanOp loop);

} // namespace tb
