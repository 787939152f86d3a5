// For each pass `Name` of passes.td, declares `createName()`; and `registerTransformPasses()`.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tb {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/transforms/passes.h.inc"

} // namespace tb
