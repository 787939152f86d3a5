// cuBLASLt's entry points.

#include "test/cuda/cublaslt/matmul.h"
#include "test/cuda/device/settings.h"

#include <cstring>

using namespace tb::stand_in;

namespace {

struct LtHandle : InContext {
  static constexpr const char* kNoun = "cuBLASLt handle";
};

/// Marks a cublasLtMatmulAlgo_t that the heuristics made.
constexpr uint64_t kAlgorithmMark = 0x7462'616c'676f;

cublasStatus_t call(const char* function, const Body& body) {
  return static_cast<cublasStatus_t>(guard(function, CUBLAS_STATUS_INVALID_VALUE, body));
}

Format formatOf(cudaDataType type) {
  switch (type) {
  case CUDA_R_16F:
    return Format::F16;
  case CUDA_R_16BF:
    return Format::Bf16;
  case CUDA_R_32F:
    return Format::F32;
  case CUDA_R_64F:
    return Format::F64;
  default:
    breach(CUDA_ERROR_INVALID_VALUE, "data type ", type, " is not modelled");
  }
}

template <typename T>
void setField(T& field, const void* value, size_t bytes) {
  require(value && bytes == sizeof field, "the attribute has ", sizeof field, " bytes, not ",
          bytes);
  std::memcpy(&field, value, bytes);
}

[[noreturn]] void rejectAttribute(int name) {
  breach(CUDA_ERROR_INVALID_VALUE, "attribute ", name, " is not modelled");
}

Matmul readMatmul(const void* descriptor, const void* a, const void* b, const void* c,
                  const void* d) {
  using Layouts = Handles<MatrixLayout>;
  return Matmul(*Handles<MatmulDescriptor>::get(descriptor),
                {*Layouts::get(a), *Layouts::get(b), *Layouts::get(c), *Layouts::get(d)});
}

/// With no algorithm given, the heuristics choose, and assume what they always do.
const Algorithm& findAlgorithm(const cublasLtMatmulAlgo_t* chosen, const Matmul& matmul,
                               uint64_t workspaceBytes) {
  for (const Algorithm& algorithm : allAlgorithms()) {
    bool matches = chosen ? chosen->data[0] == kAlgorithmMark && chosen->data[1] == algorithm.id
                          : algorithm.suits({workspaceBytes});
    if (matches && algorithm.supports(matmul))
      return algorithm;
  }
  breach(CUDA_ERROR_INVALID_VALUE, "the algorithm is not one for this problem");
}

double readScale(const void* pointer, Format format) {
  require(pointer && !DeviceMemory::isDeviceAddress(addressOf(pointer)),
          "alpha and beta must be in host memory");
  return decode(format, static_cast<const std::byte*>(pointer));
}

} // namespace

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusString(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS:
    return "success";
  case CUBLAS_STATUS_NOT_INITIALIZED:
    return "the library was not initialized";
  default:
    return "an unsupported value or parameter was passed to the function";
  }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return call(__func__, [&] {
    refuseOldDriver(CUBLAS_STATUS_NOT_INITIALIZED);
    forbidCapture("creating a handle");
    Handles<LtHandle>::add(handle, std::make_shared<LtHandle>());
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return call(__func__, [&] {
    forbidCapture("destroying a handle");
    owned<LtHandle>(handle);
    Handles<LtHandle>::remove(handle);
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return call(__func__, [&] {
    MatmulDescriptor descriptor{compute, formatOf(scale)};
    Handles<MatmulDescriptor>::add(handle, std::make_shared<MatmulDescriptor>(descriptor));
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) {
  return call(__func__, [&] { Handles<MatmulDescriptor>::remove(handle); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return call(__func__, [&] {
    MatmulDescriptor& descriptor = *Handles<MatmulDescriptor>::get(handle);
    if (name == CUBLASLT_MATMUL_DESC_TRANSA)
      setField(descriptor.transposeA, value, bytes);
    else if (name == CUBLASLT_MATMUL_DESC_TRANSB)
      setField(descriptor.transposeB, value, bytes);
    else
      rejectAttribute(name);
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return call(__func__, [&] {
    MatrixLayout layout{formatOf(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns),
                        leading};
    Handles<MatrixLayout>::add(handle, std::make_shared<MatrixLayout>(layout));
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) {
  return call(__func__, [&] { Handles<MatrixLayout>::remove(handle); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return call(__func__, [&] {
    MatrixLayout& layout = *Handles<MatrixLayout>::get(handle);
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
      setField(layout.batches, value, bytes);
    else if (name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
      setField(layout.batchStride, value, bytes);
    else
      rejectAttribute(name);
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  return call(__func__, [&] {
    Handles<MatmulPreference>::add(handle, std::make_shared<MatmulPreference>());
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return call(__func__, [&] { Handles<MatmulPreference>::remove(handle); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  return call(__func__, [&] {
    MatmulPreference& preference = *Handles<MatmulPreference>::get(handle);
    size_t matrix = size_t{name} - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
      setField(preference.workspaceBytes, value, bytes);
    else if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
      setField(preference.reductionSchemes, value, bytes);
    else if (matrix < preference.alignments.size())
      setField(preference.alignments[matrix], value, bytes);
    else
      rejectAttribute(name);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int capacity,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  return call(__func__, [&] {
    usable<LtHandle>(handle);
    require(capacity > 0 && results && count, "there is no room for results");
    Matmul matmul = readMatmul(descriptor, a, b, c, d);
    const MatmulPreference& limits = *Handles<MatmulPreference>::get(preference);
    *count = 0;
    for (const Algorithm& algorithm : allAlgorithms())
      if (*count < capacity && algorithm.supports(matmul) && algorithm.suits(limits))
        results[(*count)++] = {
            {{kAlgorithmMark, algorithm.id}}, algorithm.workspaceBytes, CUBLAS_STATUS_SUCCESS, 1};
    for (int index = *count; index < capacity; ++index)
      results[index].state = CUBLAS_STATUS_NOT_INITIALIZED;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t aLayout,
                              const void* b, cublasLtMatrixLayout_t bLayout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t cLayout, void* d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspaceBytes, cudaStream_t stream) {
  return call(__func__, [&] {
    usable<LtHandle>(handle);
    Matmul matmul = readMatmul(descriptor, aLayout, bLayout, cLayout, dLayout);
    const Algorithm& algorithm = findAlgorithm(chosen, matmul, workspaceBytes);
    require(workspaceBytes >= algorithm.workspaceBytes, "the algorithm needs a workspace of ",
            algorithm.workspaceBytes, " bytes, and has ", workspaceBytes);
    const void* pointers[] = {a, b, c, d};
    for (size_t index = 0; index < matmul.views.size(); ++index) {
      View& view = matmul.views[index];
      view.address = addressOf(pointers[index]);
      uint64_t alignment = std::max<uint64_t>(algorithm.alignment, bytesOf(view.format));
      require(view.address % alignment == 0, "misaligned: the algorithm needs ", "ABCD"[index],
              " aligned to ", alignment, " bytes");
    }
    Format scale = matmul.descriptor.scale;
    Product product = algorithm.apply(matmul, readScale(alpha, scale), readScale(beta, scale));
    product.workspace = addressOf(workspace);
    submitProduct(std::move(product), *usableStream(stream));
  });
}
