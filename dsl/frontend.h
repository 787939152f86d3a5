// The front end: from a `.tb` file to a module of the `tb` dialect.

#pragma once

#include "dsl/options.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tb::dsl {

/// Reads the file at `path` and its imports, and elaborates them into a verified module. It loads
/// the dialects that it needs. On a mistake it writes one message to `errors` and returns null.
///
/// A file with no `train` block is checked, and gives an empty module, with no `tb.program`.
mlir::OwningOpRef<mlir::ModuleOp> loadProgram(llvm::StringRef path, const Options& options,
                                              mlir::MLIRContext& context,
                                              llvm::raw_ostream& errors);

} // namespace tb::dsl
