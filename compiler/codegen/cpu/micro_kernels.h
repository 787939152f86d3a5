// The innermost loops of contractions. They work on scratch memory and take their sizes at run
// time, so one copy serves all the kernels of a module.

#pragma once

#include "compiler/codegen/cpu/kernel_builder.h"
#include "compiler/codegen/cpu/register_tile.h"

namespace tb::cpu {

/// For each row m, run r and step s, and the tile's width of columns n:
///
///   c[m * cRowStride + n] += a[rowOffsets[m] + runOffsets[r] + s * aStepStride]
///                          * b[r * bRunStride + s * width + n]
///
/// The offset tables let one loop follow any window, stride or dilation. `rows` is rounded up to
/// whole tiles, which `rowOffsets` and `c` must have room for.
struct PanelProduct {
  mlir::Value a;
  mlir::Value rowOffsets;
  mlir::Value rows;
  mlir::Value runOffsets;
  mlir::Value runs;
  mlir::Value steps;
  mlir::Value aStepStride;
  mlir::Value b;
  mlir::Value bRunStride;
  mlir::Value c;
  mlir::Value cRowStride;
  /// If false, `c` is overwritten.
  mlir::Value accumulate;
  /// If not null, the `b` of the next product, which is fetched into the cache meanwhile.
  mlir::Value nextB;
};

/// `factor` is the type of `a` and `b`: that of `c`, or the i32 of a pair where `c` is f32.
void emitPanelProduct(KernelBuilder& kernel, const RegisterTile& tile, mlir::Type factor,
                      const PanelProduct& product);

/// to[n * toRowStride + m] = from[m * fromRowStride + n]. `from` must be readable up to whole
/// vectors in both directions.
struct MatrixTranspose {
  mlir::Value from;
  mlir::Value fromRowStride;
  mlir::Value rows;
  mlir::Value columns;
  mlir::Value to;
  mlir::Value toRowStride;
};

void emitMatrixTranspose(KernelBuilder& kernel, mlir::Type element,
                         const MatrixTranspose& transpose);

} // namespace tb::cpu
