// cuBLASLt is column-major, so it sees every matrix transposed. It is therefore asked for
// transpose(result) = transpose(rhs) * transpose(lhs), with the right-hand side first.

#include "runtime/cuda/matmul.h"

#include "runtime/artifact/variable.h"
#include "runtime/support/error.h"

#include <cublasLt.h>

#include <memory>

namespace tb::runtime::cuda {

template <>
void checkStatus(cublasStatus_t status, const char* function);

namespace {

constexpr int kMaxSuggestions = 8;

struct Cublas {
  SharedLibrary library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR),
                        fmt::format("cuBLAS {} (the wheel nvidia-cublas)", CUBLAS_VER_MAJOR)};
  TB_PLAIN(cublasLtGetVersion);
  TB_PLAIN(cublasLtGetStatusString);
  TB_CHECKED(cublasLtCreate);
  TB_CHECKED(cublasLtDestroy);
  TB_CHECKED(cublasLtMatmulDescCreate);
  TB_CHECKED(cublasLtMatmulDescDestroy);
  TB_CHECKED(cublasLtMatmulDescSetAttribute);
  TB_CHECKED(cublasLtMatrixLayoutCreate);
  TB_CHECKED(cublasLtMatrixLayoutDestroy);
  TB_CHECKED(cublasLtMatrixLayoutSetAttribute);
  TB_CHECKED(cublasLtMatmulPreferenceCreate);
  TB_CHECKED(cublasLtMatmulPreferenceDestroy);
  TB_CHECKED(cublasLtMatmulPreferenceSetAttribute);
  TB_CHECKED(cublasLtMatmulAlgoGetHeuristic);
  TB_CHECKED(cublasLtMatmul);
};

const Cublas& cublas() {
  static const Cublas kCublas;
  return kCublas;
}

cudaDataType_t cudaType(schema::DType dtype) {
  switch (dtype) {
  case schema::DType::F16:
    return CUDA_R_16F;
  case schema::DType::BF16:
    return CUDA_R_16BF;
  case schema::DType::F64:
    return CUDA_R_64F;
  default:
    return CUDA_R_32F;
  }
}

/// A batch of row-major [rows, columns], or of their transposes.
Owned<cublasLtMatrixLayout_t> describeMatrix(const schema::Matmul& call, int64_t rows,
                                             int64_t columns, bool transposed) {
  if (transposed)
    std::swap(rows, columns);
  cublasLtMatrixLayout_t layout = nullptr;
  cublas().cublasLtMatrixLayoutCreate(&layout, cudaType(call.dtype()), columns, rows, columns);
  if (call.batch() > 1) {
    const auto count = static_cast<int32_t>(call.batch());
    const int64_t stride = rows * columns;
    cublas().cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                              sizeof count);
    cublas().cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                              &stride, sizeof stride);
  }
  return {layout, cublas().cublasLtMatrixLayoutDestroy.unchecked};
}

Owned<cublasLtMatmulDesc_t> describeOperation(const schema::Matmul& call, bool tf32) {
  cublasLtMatmulDesc_t operation = nullptr;
  if (call.dtype() == schema::DType::F64)
    cublas().cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_64F, CUDA_R_64F);
  else if (call.dtype() == schema::DType::F32 && tf32)
    cublas().cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F);
  else
    cublas().cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto setTransposed = [&](cublasLtMatmulDescAttributes_t operand, bool transposed) {
    const int32_t value = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublas().cublasLtMatmulDescSetAttribute(operation, operand, &value, sizeof value);
  };
  setTransposed(CUBLASLT_MATMUL_DESC_TRANSA, call.transpose_rhs());
  setTransposed(CUBLASLT_MATMUL_DESC_TRANSB, call.transpose_lhs());
  return {operation, cublas().cublasLtMatmulDescDestroy.unchecked};
}

/// Operands are 256-byte aligned, which is what the heuristic assumes.
Owned<cublasLtMatmulPreference_t> describePreference(uint64_t workspaceBytes) {
  cublasLtMatmulPreference_t preference = nullptr;
  cublas().cublasLtMatmulPreferenceCreate(&preference);
  cublas().cublasLtMatmulPreferenceSetAttribute(
      preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspaceBytes, sizeof workspaceBytes);
  // The other schemes round partial sums to the result's type.
  const uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublas().cublasLtMatmulPreferenceSetAttribute(
      preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes, sizeof schemes);
  return {preference, cublas().cublasLtMatmulPreferenceDestroy.unchecked};
}

class Product {
public:
  Product(const schema::Matmul& call, cublasLtHandle_t handle, const CallSite& site)
      : handle_(handle), site_(site), isDouble_(call.dtype() == schema::DType::F64),
        operation_(describeOperation(call, site.numerics.tf32)),
        lhs_(describeMatrix(call, call.rows(), call.depth(), call.transpose_lhs())),
        rhs_(describeMatrix(call, call.depth(), call.columns(), call.transpose_rhs())),
        result_(describeMatrix(call, call.rows(), call.columns(), /*transposed=*/false)) {}

  std::vector<cublasLtMatmulHeuristicResult_t> suggestAlgorithms() const {
    std::vector<cublasLtMatmulHeuristicResult_t> suggestions(kMaxSuggestions);
    int count = 0;
    const cublasStatus_t status = cublas().cublasLtMatmulAlgoGetHeuristic.unchecked(
        handle_, operation_.get(), rhs_.get(), lhs_.get(), result_.get(), result_.get(),
        describePreference(site_.workspaceBytes).get(), kMaxSuggestions, suggestions.data(),
        &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
      return {};
    checkStatus(status, "cublasLtMatmulAlgoGetHeuristic");
    suggestions.resize(count);
    return suggestions;
  }

  void enqueue(const cublasLtMatmulAlgo_t& algorithm, const Operands& operands) const {
    if (isDouble_)
      enqueueScaled(1.0, 0.0, algorithm, operands);
    else
      enqueueScaled(1.0F, 0.0F, algorithm, operands);
  }

private:
  template <typename Scale>
  void enqueueScaled(Scale alpha, Scale beta, const cublasLtMatmulAlgo_t& algorithm,
                     const Operands& operands) const {
    const auto [lhs, rhs, result] = operands;
    cublas().cublasLtMatmul(handle_, operation_.get(), &alpha, asPointer(rhs), rhs_.get(),
                            asPointer(lhs), lhs_.get(), &beta, asPointer(result), result_.get(),
                            asPointer(result), result_.get(), &algorithm,
                            asPointer(site_.workspace), site_.workspaceBytes, site_.stream);
  }

  cublasLtHandle_t handle_;
  CallSite site_;
  bool isDouble_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> lhs_;
  Owned<cublasLtMatrixLayout_t> rhs_;
  Owned<cublasLtMatrixLayout_t> result_;
};

} // namespace

template <>
void checkStatus(cublasStatus_t status, const char* function) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error("{} failed: {}", function, cublas().cublasLtGetStatusString(status));
}

Owned<cublasLtHandle_t> createCublasHandle() {
  cublasLtHandle_t handle = nullptr;
  cublas().cublasLtCreate(&handle);
  return {handle, cublas().cublasLtDestroy.unchecked};
}

std::string cublasVersion() { return formatVersion(cublas().cublasLtGetVersion(), 10000, 100); }

Problem matmulProblem(const schema::Matmul& call, cublasLtHandle_t handle, const CallSite& site) {
  Problem problem{fmt::format("cuBLASLt {} {} product of {} {}x{}{} by {}x{}{}", cublasVersion(),
                              typeName(call.dtype()), call.batch(), call.rows(), call.depth(),
                              call.transpose_lhs() ? " transposed" : "", call.depth(),
                              call.columns(), call.transpose_rhs() ? " transposed" : "")};
  const auto product = std::make_shared<const Product>(call, handle, site);
  // An algorithm is opaque, but the heuristic's order is the same in every run.
  int position = 0;
  for (const cublasLtMatmulHeuristicResult_t& suggestion : product->suggestAlgorithms()) {
    const auto build = [product, algorithm = suggestion.algo]() -> Plan {
      return std::bind_front(&Product::enqueue, product, algorithm);
    };
    if (suggestion.state == CUBLAS_STATUS_SUCCESS &&
        suggestion.workspaceSize <= site.workspaceBytes)
      problem.candidates.push_back({fmt::format("suggestion {}", position), build});
    ++position;
  }
  return problem;
}

} // namespace tb::runtime::cuda
