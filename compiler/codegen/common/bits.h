// Operations on the bits of integers, which are uniform or vectors.

#pragma once

#include "compiler/codegen/common/code_builder.h"

namespace tb {

/// Shifts zeros in. `count` is less than the width.
mlir::Value shiftRight(CodeBuilder& code, mlir::Value bits, mlir::Value count);
mlir::Value shiftLeft(CodeBuilder& code, mlir::Value bits, mlir::Value count);

/// How many bits are set.
mlir::Value countBits(CodeBuilder& code, mlir::Value bits);

/// The number of the lowest bit that is set.
mlir::Value lowestBit(CodeBuilder& code, mlir::Value bits);

} // namespace tb
