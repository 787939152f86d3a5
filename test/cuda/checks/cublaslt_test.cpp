#include "test/cuda/checks/fixture.h"

#include <cublasLt.h>

namespace tb::test {
namespace {

using Floats = std::vector<float>;

class CublasLt : public StandInTest {
protected:
  void SetUp() override {
    StandInTest::SetUp();
    ok(cublasLtCreate(&handle));
    ok(cublasLtMatmulPreferenceCreate(&preference));
    ok(cublasLtMatmulDescCreate(&descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    d = allocate(1024);
  }

  static cublasLtMatrixLayout_t layout(int rows, int columns, int leading,
                                       cudaDataType type = CUDA_R_32F) {
    cublasLtMatrixLayout_t made = nullptr;
    ok(cublasLtMatrixLayoutCreate(&made, type, rows, columns, leading));
    return made;
  }

  /// Runs the heuristics' first choice.
  cublasStatus_t multiply(CUdeviceptr a, CUdeviceptr b, CUstream on = nullptr) {
    cublasLtMatmulHeuristicResult_t best = {};
    int count = 0;
    ok(cublasLtMatmulAlgoGetHeuristic(handle, descriptor, aLayout, bLayout, dLayout, dLayout,
                                      preference, 1, &best, &count));
    float one = 1;
    float zero = 0;
    return cublasLtMatmul(handle, descriptor, &one, pointer(a), aLayout, pointer(b), bLayout, &zero,
                          pointer(d), dLayout, pointer(d), dLayout, &best.algo, pointer(workspace),
                          workspace ? kWorkspaceBytes : 0, on ? on : stream);
  }

  static constexpr uint64_t kWorkspaceBytes = 4096;

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulDesc_t descriptor = nullptr;
  cublasLtMatrixLayout_t aLayout = layout(4, 4, 4);
  cublasLtMatrixLayout_t bLayout = aLayout;
  cublasLtMatrixLayout_t dLayout = aLayout;
  CUdeviceptr d = 0;
  CUdeviceptr workspace = 0;
};

TEST_F(CublasLt, ColumnMajorWithTransposes) {
  CUdeviceptr a = upload<float>({1, 2, 3, 4, 5, 6});
  CUdeviceptr b = upload<float>({1, 10, 100, 2, 20, 200});
  aLayout = layout(2, 3, 2);
  bLayout = layout(3, 2, 3);
  dLayout = layout(2, 2, 2);
  ok(multiply(a, b));
  EXPECT_EQ(download(d, 4), (Floats{531, 642, 1062, 1284}));

  cublasOperation_t transpose = CUBLAS_OP_T;
  for (auto name : {CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB})
    ok(cublasLtMatmulDescSetAttribute(descriptor, name, &transpose, sizeof transpose));
  std::swap(aLayout, bLayout);
  ok(multiply(a, b));
  EXPECT_EQ(download(d, 4), (Floats{261, 624, 614, 1250}));
}

TEST_F(CublasLt, Batches) {
  aLayout = bLayout = dLayout = layout(1, 1, 1);
  int32_t count = 3;
  int64_t stride = 1;
  ok(cublasLtMatrixLayoutSetAttribute(aLayout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, 4));
  CUdeviceptr a = upload<float>({2, 3, 4});
  EXPECT_TRUE(breaches("elements overlap", [&] { return multiply(a, a); }));
  ok(cublasLtMatrixLayoutSetAttribute(aLayout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                      8));
  ok(multiply(a, a));
  EXPECT_EQ(download(d, 3), (Floats{4, 9, 16}));
}

TEST_F(CublasLt, NarrowTypes) {
  using Bits = std::vector<uint16_t>;
  bLayout = layout(1, 1, 1, CUDA_R_16F);
  aLayout = dLayout = layout(4, 1, 4, CUDA_R_16F);
  // 1.5 times: the least denormal, -2, the greatest half, and 1 + 2^-10. Two of them are ties.
  ok(multiply(upload(Bits{0x0001, 0xc000, 0x7bff, 0x3c01}), upload(Bits{0x3e00})));
  EXPECT_EQ(download<uint16_t>(d, 4), (Bits{0x0002, 0xc200, 0x7c00, 0x3e02}));

  aLayout = bLayout = dLayout = layout(1, 1, 1, CUDA_R_16BF);
  CUdeviceptr a = upload(Bits{0x3f81});
  ok(multiply(a, a));
  EXPECT_EQ(download<uint16_t>(d, 1)[0], 0x3f82);
  dLayout = layout(1, 1, 1);
  ok(multiply(a, a));
  EXPECT_EQ(download(d, 1)[0], 1 + 0x1p-6 + 0x1p-14);
}

TEST_F(CublasLt, Tf32RoundsTheInputs) {
  CUdeviceptr a = upload(Floats(16, 1 + 0x1p-15));
  ok(multiply(a, a));
  EXPECT_GT(download(d, 1)[0], 4);
  ok(cublasLtMatmulDescCreate(&descriptor, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F));
  ok(multiply(a, a));
  EXPECT_EQ(download(d, 1)[0], 4);
}

TEST_F(CublasLt, HeuristicsAssumeWhatTheyAreNotTold) {
  CUdeviceptr a = allocate(1024);
  EXPECT_TRUE(breaches("A aligned to 256", [&] { return multiply(a + 16, a); }));
  uint32_t alignment = 16;
  ok(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                                          &alignment, sizeof alignment));
  EXPECT_EQ(multiply(a + 16, a), CUBLAS_STATUS_SUCCESS);
}

TEST_F(CublasLt, EachStreamNeedsItsOwnWorkspace) {
  CUdeviceptr a = allocate(1024);
  ok(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                          &kWorkspaceBytes, sizeof kWorkspaceBytes));
  EXPECT_TRUE(breaches("needs a workspace", [&] { return multiply(a, a); }));
  workspace = allocate(kWorkspaceBytes);
  ok(multiply(a, a));
  d += 512;
  ok(multiply(a, a, side));
  ok(cuStreamSynchronize(stream));
  EXPECT_TRUE(breaches("missing dependency", [&] { return cuStreamSynchronize(side); }));
}

TEST_F(CublasLt, BadDescriptions) {
  CUdeviceptr a = allocate(1024);
  for (auto [words, bad] : {std::pair{"leading dimension", layout(4, 4, 3)},
                            {"do not fit", layout(4, 5, 4)},
                            {"differ in type", layout(4, 4, 4, CUDA_R_16F)}}) {
    aLayout = bad;
    EXPECT_TRUE(breaches(words, [&] { return multiply(a, a); }));
  }
  EXPECT_TRUE(breaches("has 4 bytes, not 8", [&] {
    return cublasLtMatrixLayoutSetAttribute(aLayout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &a, 8);
  }));
}

} // namespace
} // namespace tb::test
