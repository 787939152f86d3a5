// What all ways to compute `conv_filter_grad` share. A task takes a block of input channels, a
// block of output channels and a share of the pixels, and transposes its sums into the filter's
// layout. A small filter has too few blocks to occupy the cores, which is why pixels are shared out
// too.

#pragma once

#include "compiler/codegen/cpu/conv_tiles.h"

namespace tb::cpu {

struct FilterGradTask {
  /// Of the tiles of pixels.
  Block share;
  mlir::Value group;
  Block inputs;
  Block outputs;
};

/// How the work is cut up. The channels are those of one group.
struct FilterGradSplit {
  int64_t groups;
  int64_t tiles;
  Blocks inputs;
  Blocks outputs;
  /// Between the rows of a task's sums.
  int64_t sumStride;
};

/// `multiply` returns the sums, as [input channel, tap, output channel], readable up to whole
/// vectors of rows and of columns.
void emitFilterGradTasks(KernelBuilder& kernel, ConvFilterGradOp op, const FilterGradSplit& split,
                         llvm::function_ref<mlir::Value(const FilterGradTask&)> multiply);

} // namespace tb::cpu
