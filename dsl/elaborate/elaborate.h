#pragma once

#include "dsl/syntax/modules.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace tb::dsl {

/// A program scales its loss if this module of the standard library is loaded.
constexpr std::string_view kScalingModule = "scaling";

/// Works out the constants and settings of all `modules` and, if `main` has a `train` block, fills
/// the empty MLIR module `target` with its program. Throws an Error at the first mistake.
void elaborate(Modules& modules, const Module& main, const std::vector<std::string>& defines,
               mlir::Operation* target);

} // namespace tb::dsl
