// The reference interpreter, which judges the passes and the back ends.
//
// It computes every float in f64, whatever its type, and shares no arithmetic with the code that it
// judges. It runs any stage from the differentiated program to the schedule, as the only rank.

#pragma once

#include "compiler/reference/tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>
#include <string>

namespace tb::reference {

/// The values of variables, by name. One that is absent is zero.
using Variables = std::map<std::string, Tensor, std::less<>>;

/// Runs `function`, applies its stores to `variables` and returns its results. An op that cannot
/// be run is reported as a diagnostic, and leaves `variables` unchanged.
mlir::FailureOr<std::vector<Tensor>> run(mlir::func::FuncOp function, Variables& variables,
                                         llvm::ArrayRef<Tensor> arguments = {});

} // namespace tb::reference
