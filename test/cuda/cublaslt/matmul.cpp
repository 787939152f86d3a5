#include "test/cuda/cublaslt/matmul.h"

#include <numeric>

namespace tb::stand_in {
namespace {

constexpr Algorithm kAlgorithms[] = {
    {21, CUBLASLT_REDUCTION_SCHEME_INPLACE, 1024, 16, 0.3},
    {22, CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, 1 << 20, 16, 0.4},
    {23, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 64 << 20, 16, 0.45},
    {30, CUBLASLT_REDUCTION_SCHEME_NONE, 0, 256, 0.5},
    {31, CUBLASLT_REDUCTION_SCHEME_NONE, 0, 16, 1.0},
    {32, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 4 << 20, 16, 0.7},
    {0, CUBLASLT_REDUCTION_SCHEME_NONE, 0, 1, 6.0},
};

constexpr int kBatch = 1;
constexpr int kColumn = 2;
constexpr int kRow = 3;

View viewOf(const MatrixLayout& layout, int32_t operation) {
  require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T, "an operation is neither N nor T");
  require(layout.rows >= 1 && layout.columns >= 1 && layout.batches >= 1, "a matrix is empty");
  require(layout.leading >= layout.rows, "a leading dimension of ", layout.leading,
          " is less than the ", layout.rows, " rows");
  require(layout.batchStride >= 0, "a batch stride is negative");
  View view{layout.format,
            {1, layout.batches, layout.columns, layout.rows},
            {0, layout.batchStride, layout.leading, 1}};
  return operation == CUBLAS_OP_T ? view.permuted({0, kBatch, kRow, kColumn}) : view;
}

void checkTypes(const Matmul& matmul) {
  const auto& [a, b, c, d] = matmul.views;
  require(a.format == b.format && c.format == d.format, "A and B, or C and D, differ in type");
  require(d.format == a.format || (bytesOf(a.format) == 2 && d.format == Format::F32),
          nameOf(a.format), " inputs cannot give an ", nameOf(d.format), " result");
  cublasComputeType_t compute = matmul.descriptor.compute;
  bool isDouble = a.format == Format::F64;
  require(compute == (isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
              (compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.format == Format::F32),
          "the compute type does not suit ", nameOf(a.format), " inputs");
  require(matmul.descriptor.scale == (isDouble ? Format::F64 : Format::F32),
          "the scale type does not match the compute type");
}

std::vector<double> multiply(const View::Shape& result, int64_t depth, const std::vector<double>& a,
                             const std::vector<double>& b) {
  int64_t rows = result[kRow];
  int64_t columns = result[kColumn];
  std::vector<double> d(result[kBatch] * columns * rows);
  for (int64_t column = 0; column < result[kBatch] * columns; ++column) {
    for (int64_t k = 0; k < depth; ++k) {
      const double* left = &a[(column / columns * depth + k) * rows];
      double right = b[column * depth + k];
      for (int64_t row = 0; row < rows; ++row)
        d[column * rows + row] += left[row] * right;
    }
  }
  return d;
}

} // namespace

Matmul::Matmul(const MatmulDescriptor& descriptor, const std::array<MatrixLayout, 4>& layouts)
    : descriptor(descriptor),
      views{viewOf(layouts[0], descriptor.transposeA), viewOf(layouts[1], descriptor.transposeB),
            viewOf(layouts[2], CUBLAS_OP_N), viewOf(layouts[3], CUBLAS_OP_N)} {
  checkTypes(*this);
  const auto& [a, b, c, d] = views;
  require(a.extents[kColumn] == b.extents[kRow] && a.extents[kRow] == d.extents[kRow] &&
              b.extents[kColumn] == d.extents[kColumn] && c.extents == d.extents,
          "the shapes of op(A), op(B), C and D do not fit together");
  for (const MatrixLayout& layout : layouts) {
    require(layout.batches == layouts[0].batches, "the batch counts differ");
    int64_t stride = std::gcd(layout.leading, layout.batches > 1 ? layout.batchStride : 0);
    strideAlignment = std::gcd(strideAlignment, stride * bytesOf(layout.format));
  }
}

Product Matmul::toProduct(double alpha, double beta) const {
  const auto& [a, b, c, d] = views;
  int64_t depth = a.extents[kColumn];
  Product product{a, b, c, d, alpha, beta};
  product.multiply = std::bind_front(multiply, d.extents, depth);
  product.cost = static_cast<double>(d.elements()) * depth;
  auto letter = [](int32_t operation) { return operation == CUBLAS_OP_T ? 'T' : 'N'; };
  product.use = {"matmul",
                 text(nameOf(a.format), "->", nameOf(d.format), " ", letter(descriptor.transposeA),
                      letter(descriptor.transposeB), " m=", d.extents[kRow],
                      " n=", d.extents[kColumn], " k=", depth, " batch=", d.extents[kBatch])};
  if (descriptor.compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
    product.numerics.inputs = Format::Tf32;
    product.use.notes.emplace_back("TF32");
  }
  return product;
}

bool Algorithm::supports(const Matmul& matmul) const {
  return matmul.strideAlignment >= std::min(alignment, 16U);
}

bool Algorithm::suits(const MatmulPreference& preference) const {
  return workspaceBytes <= preference.workspaceBytes &&
         (scheme & ~preference.reductionSchemes) == 0 &&
         alignment <= std::ranges::min(preference.alignments);
}

Product Algorithm::apply(const Matmul& matmul, double alpha, double beta) const {
  Product product = matmul.toProduct(alpha, beta);
  product.cost *= slowness;
  product.use.engine = text(id);
  product.use.workspaceBytes = workspaceBytes;
  if (scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
      scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE) {
    product.numerics.partialSums = product.result.format;
    product.use.notes.emplace_back(scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE
                                       ? "REDUCTION_INPLACE"
                                       : "REDUCTION_OUTPUT_TYPE");
  }
  return product;
}

std::span<const Algorithm> allAlgorithms() { return kAlgorithms; }

} // namespace tb::stand_in
