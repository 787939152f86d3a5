// What the verifier asks of a CUDA target, and of the results of a launch.

#include "test/unit/runtime/sample_program.h"

namespace tb::runtime {
namespace {

using schema::DType;
using testing::HasSubstr;

constexpr uint64_t kSlotBytes = 4096;

/// The sample program, moved to a GPU, with a convolution in its first step.
class GpuTarget : public testing::Test {
protected:
  GpuTarget() {
    target.device = schema::Device::Cuda;
    target.code = {'/', '/'};
    target.capability = 80;
    target.block_threads = 256;
    target.arena_bytes = 8 * kSlotBytes;
    for (size_t i = 0; i < target.variable_offsets.size(); ++i)
      target.variable_offsets[i] = (4 + i) * kSlotBytes;
    steps.resize(1);
    target.kernels.push_back(std::make_unique<schema::KernelT>());
    target.kernels[1]->name = "call";
    target.kernels[1]->call.Set(schema::ConvolutionT{.dtype = DType::BF16,
                                                     .input = {2, 5, 7, 4},
                                                     .filter = {6, 3, 2, 2},
                                                     .output = {2, 2, 6, 6},
                                                     .strides = {2, 1},
                                                     .dilations = {1, 2},
                                                     .padding = {0, 1, 1, 0}});
    launch.kernel = 1;
    setArguments(kInputBytes, kFilterBytes, kOutputBytes);
  }

  void setArguments(uint64_t first, uint64_t second, uint64_t third) {
    launch.arguments = {{kSlotBytes, first}, {2 * kSlotBytes, second}, {3 * kSlotBytes, third}};
  }

  void addResult(DType dtype) {
    launch.results.emplace_back(std::make_unique<schema::ResultT>())->dtype = dtype;
  }

  schema::ConvolutionT& convolution() { return *target.kernels[1]->call.AsConvolution(); }
  std::string error() const {
    return errorOf([&] { toArtifact(program); });
  }

  static constexpr uint64_t kInputBytes = 560;
  static constexpr uint64_t kFilterBytes = 144;
  static constexpr uint64_t kOutputBytes = 288;

  schema::ProgramT program = sampleProgram();
  schema::TargetT& target = *program.targets[0];
  std::vector<std::unique_ptr<schema::StepT>>& steps = target.entries[0]->steps;
  schema::LaunchT& launch = *steps[0]->action.AsLaunch();
};

TEST_F(GpuTarget, EachKindOfConvolutionHasItsOrderOfArguments) {
  EXPECT_EQ(error(), "(no error)");
  convolution().kind = schema::ConvolutionKind::FilterGradient;
  EXPECT_THAT(error(), HasSubstr("argument 1 has 144 bytes, and the call takes 288"));
  setArguments(kInputBytes, kOutputBytes, kFilterBytes);
  EXPECT_EQ(error(), "(no error)");
  convolution().kind = schema::ConvolutionKind::InputGradient;
  setArguments(kOutputBytes, kFilterBytes, kInputBytes);
  EXPECT_EQ(error(), "(no error)");
  launch.arguments.pop_back();
  EXPECT_THAT(error(), HasSubstr("gives a library call 2 arguments"));
}

TEST_F(GpuTarget, AConvolutionsSizesMustAgree) {
  const schema::ConvolutionT good = convolution();
  const auto errorWith = [&](auto member, std::vector<int64_t> sizes) {
    (convolution() = good).*member = std::move(sizes);
    return error();
  };
  using T = schema::ConvolutionT;
  EXPECT_THAT(errorWith(&T::output, {2, 3, 6, 6}), HasSubstr("call: its output is [2, 3, 6, 6]"));
  EXPECT_THAT(errorWith(&T::filter, {6, 3, 2, 3}), HasSubstr("does not divide 4 channels"));
  EXPECT_THAT(errorWith(&T::filter, {5, 3, 2, 2}), HasSubstr("does not divide 4 channels"));
  EXPECT_THAT(errorWith(&T::input, {2, 5, 7}), HasSubstr("its input has 3 sizes, not 4"));
  EXPECT_THAT(errorWith(&T::strides, {0, 1}), HasSubstr("stride has the impossible size 0"));
  EXPECT_THAT(errorWith(&T::padding, {-1, 2, 1, 0}), HasSubstr("impossible size -1"));
}

TEST_F(GpuTarget, AMatrixProductIsOfFloatsAndWithin32BitIndices) {
  target.kernels[1]->call.Set(schema::MatmulT{.batch = 2, .rows = 3, .columns = 5, .depth = 7});
  schema::MatmulT& matmul = *target.kernels[1]->call.AsMatmul();
  setArguments(168, 280, 120);
  EXPECT_EQ(error(), "(no error)");
  matmul.dtype = DType::I32;
  EXPECT_THAT(error(), HasSubstr("not floats"));
  matmul = {.batch = 2, .rows = 1 << 15, .columns = 1 << 15, .depth = 1};
  EXPECT_THAT(error(), HasSubstr("2^31 elements or more"));
}

TEST_F(GpuTarget, ACallMayNotWriteOverItsOperands) {
  launch.arguments[2] = {kSlotBytes + 256, kOutputBytes};
  EXPECT_THAT(error(), HasSubstr("argument 0 lies where the call writes"));
  launch.arguments[2] = {target.workspace->offset(), kOutputBytes};
  EXPECT_THAT(error(), HasSubstr("argument 2 lies where the call writes"));
}

TEST_F(GpuTarget, ACallNeedsAGpu) {
  target.device = schema::Device::Cpu;
  EXPECT_THAT(error(), HasSubstr("a library call needs a GPU"));
}

TEST_F(GpuTarget, TensorsAreAligned) {
  launch.arguments[0] = {kSlotBytes + 64, kInputBytes};
  EXPECT_THAT(error(), HasSubstr("not a multiple of 256"));
}

TEST_F(GpuTarget, GridsAndBlocksAreWithinTheLimits) {
  target.kernels[0]->phases[0]->tasks = int64_t{1} << 31;
  EXPECT_THAT(error(), HasSubstr("kernel scale: impossible task count"));
  target.block_threads = 2048;
  EXPECT_THAT(error(), HasSubstr("a block cannot have 2048 threads"));
}

TEST_F(GpuTarget, PtxHoldsNoNul) {
  target.code.push_back(0);
  EXPECT_THAT(error(), HasSubstr("its PTX holds a NUL"));
}

TEST_F(GpuTarget, ResultsAreTheLastArguments) {
  launch.kernel = 0;
  setArguments(4, 6, 8);
  addResult(DType::F32);
  EXPECT_EQ(error(), "(no error)");
  addResult(DType::F32);
  EXPECT_THAT(error(), HasSubstr("6 bytes are no whole number of f32"));
  addResult(DType::F32);
  addResult(DType::F32);
  EXPECT_THAT(error(), HasSubstr("4 results among 3 arguments"));
}

TEST_F(GpuTarget, OnlyTemporariesTake16Bits) {
  steps.emplace_back(std::make_unique<schema::StepT>())
      ->action.Set(schema::AllReduceStartT{.dtype = DType::BF16});
  EXPECT_THAT(error(), HasSubstr("step 1: only a temporary can be bf16"));
  program.variables[1]->dtype = DType::F16;
  EXPECT_THAT(error(), HasSubstr("variable w: only a temporary can be f16"));
}

} // namespace
} // namespace tb::runtime
