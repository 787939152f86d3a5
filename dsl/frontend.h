// The front end: from a `.tb` file to a module of the `tb` dialect.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <string>
#include <vector>

namespace tb::dsl {

struct Options {
  /// Each is `name=value`, as given to `-D`, and sets a constant or a setting's default.
  std::vector<std::string> defines;
  /// Whether to scale the loss even if the program does not import `scaling`.
  bool scalesLoss = false;
};

/// Reads the file at `path` and its imports, and elaborates them into a verified module. It loads
/// the dialects that it needs. On a mistake it writes one message to `errors` and returns null.
///
/// A file with no `train` block is checked, and gives an empty module, with no `tb.program`.
mlir::OwningOpRef<mlir::ModuleOp> loadProgram(llvm::StringRef path, const Options& options,
                                              mlir::MLIRContext& context,
                                              llvm::raw_ostream& errors);

} // namespace tb::dsl
