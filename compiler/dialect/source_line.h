#pragma once

#include "mlir/IR/Location.h"

namespace tb {

/// The place that best explains `location` to the model's author: the innermost call that lies in
/// the file where the chain of calls begins, and not in a library. Null if it has no file.
mlir::FileLineColLoc sourceLineOf(mlir::Location location);

} // namespace tb
