#pragma once

#include "test/cuda/device/product.h"

#include <cublasLt.h>

#include <span>

namespace tb::stand_in {

/// A batch of column-major matrices.
struct MatrixLayout {
  static constexpr const char* kNoun = "matrix layout";

  Format format;
  int64_t rows, columns, leading;
  int32_t batches = 1;
  int64_t batchStride = 0;
};

struct MatmulDescriptor {
  static constexpr const char* kNoun = "matmul descriptor";

  cublasComputeType_t compute;
  Format scale;
  int32_t transposeA = CUBLAS_OP_N;
  int32_t transposeB = CUBLAS_OP_N;
};

/// What the heuristics may assume. The defaults are cuBLASLt's.
struct MatmulPreference {
  static constexpr const char* kNoun = "matmul preference";

  uint64_t workspaceBytes = 0;
  uint32_t reductionSchemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};

/// D = alpha * op(A) * op(B) + beta * C
struct Matmul {
  /// It is a breach unless the layouts of A, B, C and D fit together.
  Matmul(const MatmulDescriptor& descriptor, const std::array<MatrixLayout, 4>& layouts);

  MatmulDescriptor descriptor;
  /// Of op(A), op(B), C and D, with the axes 1, batch, column, row.
  std::array<View, 4> views;
  /// The largest power of two, up to 16, that divides the bytes of every stride between columns.
  uint64_t strideAlignment = 16;

  Product toProduct(double alpha, double beta) const;
};

struct Algorithm {
  uint64_t id;
  cublasLtReductionScheme_t scheme;
  uint64_t workspaceBytes;
  /// What it needs of each pointer.
  uint32_t alignment;
  double slowness;

  bool supports(const Matmul& matmul) const;
  bool suits(const MatmulPreference& preference) const;
  Product apply(const Matmul& matmul, double alpha, double beta) const;
};

/// Best first. As on real hardware, the earliest ask the most and round the most.
std::span<const Algorithm> allAlgorithms();

} // namespace tb::stand_in
