// What an op's location tells: its place in the program, and what it has become on the way.

#pragma once

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Location.h"

namespace tb {

/// The place that best explains `location` to the model's author: the innermost call that lies in
/// the file where the chain of calls begins, and not in a library. Null if it has no file.
mlir::FileLineColLoc sourceLineOf(mlir::Location location);

/// Reports an error at that line alone, without the chain of calls.
mlir::InFlightDiagnostic emitErrorAtLine(mlir::Location location);

/// The path of the layer, or nothing.
llvm::StringRef layerOf(mlir::Location location);

/// For the ops that compute the gradient of the op at `location`.
mlir::Location markAsGradient(mlir::Location location);
bool isGradient(mlir::Location location);

/// For the op, in a target's layout, whose result is that of the entry point's contraction
/// `number`, counted from 1. Targets can be compared by such results.
mlir::Location markAsProduct(mlir::Location location, int64_t number);
/// Zero for a location with no such mark.
int64_t productNumberOf(mlir::Location location);

} // namespace tb
