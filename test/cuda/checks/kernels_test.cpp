// Generated kernels on the host: what they compute, and what is caught, in both thread orders.

#include "test/cuda/checks/fixture.h"

#include <cmath>
#include <fstream>
#include <numeric>

namespace tb::test {
namespace {

/// A kernel with the parameters %in and %out. %t is its thread, %b its block, and %shared an array
/// of 64 floats. %in.t, %out.t and %shared.t point to float %t of each.
std::string kernel(const std::string& body, const std::string& attribute = "") {
  return R"(
    @tile = internal addrspace(3) global [64 x float] undef, align 4
    @table = internal addrspace(1) constant [2 x float] [float 3.0, float 5.0]
    declare float @__nv_expf(float)
    define ptx_kernel void @k(ptr )" +
         attribute + R"( %in, ptr %out) "nvvm.maxntid"="128,1,1" {
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
      %shared = addrspacecast ptr addrspace(3) @tile to ptr
      %in.t = getelementptr float, ptr %in, i32 %t
      %out.t = getelementptr float, ptr %out, i32 %t
      %shared.t = getelementptr float, ptr %shared, i32 %t
    )" + body +
         "\nret void\n}";
}

const std::string kBarrier = "\ncall void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";
const std::string kCopy = "%x = load float, ptr %in.t\n store float %x, ptr %out.t";

std::string reverseThroughShared(const std::string& barrier) {
  return R"(%x = load float, ptr %in.t
            store float 0.0, ptr %shared.t)" +
         kBarrier + "store float %x, ptr %shared.t" + barrier + R"(
            %u = sub i32 63, %t
            %shared.u = getelementptr float, ptr %shared, i32 %u
            %y = load float, ptr %shared.u
            store float %y, ptr %out.t)";
}

/// Threads from `first` on leave before `rest`.
std::string leaveFrom(int first, const std::string& rest) {
  return "%stays = icmp ult i32 %t, " + std::to_string(first) +
         "\nbr i1 %stays, label %stay, label %leave\nleave:\nret void\nstay:\n" + rest;
}

class Kernels : public StandInTest, public testing::WithParamInterface<const char*> {
protected:
  void SetUp() override {
    StandInTest::SetUp();
    set("THREAD_ORDER", GetParam());
    std::vector<float> values(64);
    std::iota(values.begin(), values.end(), 0);
    in = upload(values);
    out = allocate(64 * sizeof(float));
  }

  CUresult run(const std::string& body, unsigned threads, unsigned blocks = 1,
               const std::string& attribute = "") {
    ok(launch(load(kernel(body, attribute), 2), blocks, threads, {in, out}));
    return cuStreamSynchronize(stream);
  }

  testing::AssertionResult fails(const std::string& words, const std::string& body,
                                 unsigned threads, unsigned blocks = 1) {
    return breaches(words, [&] { return run(body, threads, blocks); });
  }

  CUdeviceptr in = 0;
  CUdeviceptr out = 0;
};

INSTANTIATE_TEST_SUITE_P(Order, Kernels, testing::Values("ascending", "descending"));

TEST_P(Kernels, ExchangeThroughSharedMemory) {
  ok(run(reverseThroughShared(kBarrier), 64));
  std::vector<float> result = download(out, 64);
  for (int index = 0; index < 64; ++index)
    EXPECT_EQ(result[index], 63 - index);
}

TEST_P(Kernels, ShufflesAndVotesStayInTheirWarp) {
  ok(run(R"(%x = load float, ptr %in.t
    %pair = call {float, i1} @llvm.nvvm.shfl.sync.bfly.f32p(i32 -1, float %x, i32 1, i32 31)
    %neighbour = extractvalue {float, i1} %pair, 0
    %valid = extractvalue {float, i1} %pair, 1
    %third = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %t, i32 3, i32 31)
    %low = icmp ult i32 %t, 34
    %votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %low)
    %count = call i32 @llvm.ctpop.i32(i32 %votes)
    %hundreds = mul i32 %third, 100
    %more = mul i32 %count, 10000
    %both = add i32 %hundreds, %more
    %base = sitofp i32 %both to float
    %sum = fadd float %base, %neighbour
    %y = select i1 %valid, float %sum, float 0.0
    store float %y, ptr %out.t)",
         64));
  std::vector<float> result = download(out, 64);
  EXPECT_EQ(result[4], 32'03'05);
  EXPECT_EQ(result[63], 2'35'62);
}

TEST_P(Kernels, MaskedLanesTouchNothing) {
  ok(run(R"(%last = getelementptr float, ptr %in, i32 62
    %x = call <4 x float> @llvm.masked.load.v4f32.p0(ptr align 8 %last,
        <4 x i1> <i1 1, i1 1, i1 0, i1 0>, <4 x float> splat (float 7.0))
    %places = getelementptr float, ptr %in, <4 x i32> <i32 9, i32 1000, i32 2, i32 1000>
    %y = call <4 x float> @llvm.masked.gather.v4f32.v4p0(<4 x ptr> align 4 %places,
        <4 x i1> <i1 1, i1 0, i1 1, i1 0>, <4 x float> zeroinitializer)
    %z = fadd <4 x float> %x, %y
    call void @llvm.masked.store.v4f32.p0(<4 x float> %z, ptr align 16 %out,
        <4 x i1> <i1 1, i1 1, i1 1, i1 0>))",
         1));
  EXPECT_EQ(download(out, 3), (std::vector<float>{71, 63, 9}));
  EXPECT_TRUE(std::isnan(download(out, 4)[3]));
}

TEST_P(Kernels, NarrowTypesRoundToNearestEven) {
  // Two ties, and doubles just past a tie, which two roundings in turn would get wrong.
  in = upload<double>({1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-11 + 0x1p-40});
  ok(run(R"(%x = load <4 x double>, ptr %in, align 16
    %single = fptrunc <4 x double> %x to <4 x float>
    %twice = fptrunc <4 x float> %single to <4 x bfloat>
    %once = fptrunc <4 x double> %x to <4 x bfloat>
    %half = fptrunc <4 x double> %x to <4 x half>
    %second = getelementptr i16, ptr %out, i32 4
    %third = getelementptr i16, ptr %out, i32 8
    store <4 x bfloat> %twice, ptr %out
    store <4 x bfloat> %once, ptr %second
    store <4 x half> %half, ptr %third)",
         1));
  EXPECT_EQ(download<uint16_t>(out, 12),
            (std::vector<uint16_t>{0x3f80, 0x3f82, 0x3f80, 0x3f80, 0x3f80, 0x3f82, 0x3f81, 0x3f80,
                                   0x3c04, 0x3c0c, 0x3c04, 0x3c01}));
}

const std::string kExpOfTable = R"(%entry = getelementptr float, ptr addrspace(1) @table, i32 %t
    %x = load float, ptr addrspace(1) %entry
    %y = call float @__nv_expf(float %x)
    store float %y, ptr %out.t)";

TEST_P(Kernels, ReadConstantsAndCallLibdevice) {
  ok(run(kExpOfTable, 2));
  EXPECT_FLOAT_EQ(download(out, 2)[1], std::exp(5.0F));
}

TEST_P(Kernels, ConstantOverrun) { EXPECT_TRUE(fails("of constant table", kExpOfTable, 3)); }

TEST_P(Kernels, GlobalOverrunIsSticky) {
  EXPECT_TRUE(fails("out of bounds: 4 bytes at offset 256", kCopy, 65));
  EXPECT_EQ(cuMemAlloc(&out, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_P(Kernels, SharedOverrun) {
  EXPECT_TRUE(fails("of shared array tile", "store float 1.0, ptr %shared.t", 65));
}

TEST_P(Kernels, OverstatedAlignment) {
  EXPECT_TRUE(fails("misaligned", "%x = load <4 x float>, ptr %in.t, align 16", 2));
}

TEST_P(Kernels, SharedMemoryDoesNotOutliveItsBlock) {
  EXPECT_TRUE(fails("uninitialized", R"(%first = icmp eq i32 %b, 0
    br i1 %first, label %write, label %read
    write: store float 1.0, ptr %shared
    ret void
    read: %x = load float, ptr %shared)",
                    1, 2));
}

TEST_P(Kernels, MissingBarrier) { EXPECT_TRUE(fails("race", reverseThroughShared("\n"), 64)); }

TEST_P(Kernels, BarriersDoNotOrderBlocks) {
  EXPECT_TRUE(fails("another block", kBarrier + kCopy + kBarrier, 32, 2));
}

TEST_P(Kernels, WriteToOneByteOfWhatOthersRead) {
  EXPECT_TRUE(fails("race",
                    "%x = load <4 x float>, ptr %in\n" +
                        leaveFrom(1, "%byte = getelementptr i8, ptr %in, i32 5\n"
                                     "store i8 0, ptr %byte"),
                    2));
}

TEST_P(Kernels, InPlaceNeedsParametersThatMayAlias) {
  out = in;
  ok(run(kCopy, 64));
  EXPECT_TRUE(breaches("noalias", [&] { return run(kCopy, 64, 1, "noalias"); }));
}

TEST_P(Kernels, OnlyWholeWarpsMaySkipAShuffle) {
  std::string shuffle = "call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 1, i32 31)";
  ok(run(leaveFrom(32, shuffle), 64));
  EXPECT_TRUE(fails("not all 32 lanes", leaveFrom(40, shuffle), 64));
}

TEST_P(Kernels, NoThreadMaySkipABarrier) {
  EXPECT_TRUE(fails("same barrier", leaveFrom(32, kBarrier), 64));
}

TEST_P(Kernels, LaunchMustFit) {
  CUfunction copy = load(kernel(kCopy), 2);
  EXPECT_TRUE(breaches("allows up to 128", [&] { return launch(copy, 1, 129, {in, out}); }));
  EXPECT_TRUE(breaches("grid of 0", [&] { return launch(copy, 0, 32, {in, out}); }));
}

class Traffic : public Kernels {
protected:
  /// Every thread reads the same 16 bytes, and writes 4 of its own.
  void launchTwiceInAGraph() {
    CUfunction spread = load(kernel("%x = load <4 x float>, ptr %in\n store i32 0, ptr %out.t"), 2);
    CUgraphExec graph = capture([&] {
      ok(launch(spread, 1, 10, {in, out}));
      ok(launch(spread, 1, 10, {in, out}));
    });
    ok(cuGraphLaunch(graph, stream));
  }
};

INSTANTIATE_TEST_SUITE_P(Order, Traffic, testing::Values("ascending"));

TEST_P(Traffic, Distinct) {
  launchTwiceInAGraph();
  EXPECT_EQ(lastLaunch("distinct_bytes"), std::to_string(2 * (16 + 10 * 4)));
}

TEST_P(Traffic, Issued) {
  launchTwiceInAGraph();
  EXPECT_EQ(lastLaunch("issued_bytes"), std::to_string(2 * 10 * (16 + 4)));
}

using Modules = StandInTest;

TEST_F(Modules, ImageMustMatchTheKernelsAndTheDevice) {
  EXPECT_TRUE(breaches("3 parameters in the image", [&] { return !load(kernel(kCopy), 3); }));
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  ok(cuModuleLoadDataEx(&module, ptx(2).c_str(), 0, nullptr, nullptr));
  EXPECT_TRUE(breaches("no entry j", [&] { return cuModuleGetFunction(&function, module, "j"); }));

  set("CAPABILITY", "80");
  char log[100] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, pointer(sizeof log)};
  EXPECT_TRUE(breaches("cannot run on sm_80", [&] {
    return cuModuleLoadDataEx(&module, ptx(2, "sm_90").c_str(), 2, options, values);
  }));
  EXPECT_STREQ(log, "the PTX's .target sm_90 cannot run on sm_80");

  set("DRIVER_VERSION", "11040");
  EXPECT_EQ(cuModuleLoadDataEx(&module, ptx(2).c_str(), 0, nullptr, nullptr),
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

TEST_F(Modules, CubinRunsOnItsOwnArchitecture) {
  std::string source = folder / "k.ptx";
  std::string cubin = folder / "k.cubin";
  std::ofstream(source) << ptx(2);
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system((TB_PTXAS " -arch=sm_86 " + source + " -o " + cubin).c_str()) != 0)
    GTEST_SKIP() << "there is no ptxas";
  std::ifstream file(cubin);
  std::string image(std::istreambuf_iterator<char>(file), {});
  compile(kernel(kCopy));

  CUmodule module = nullptr;
  for (const char* capability : {"80", "90"}) {
    set("CAPABILITY", capability);
    EXPECT_EQ(cuModuleLoadDataEx(&module, image.data(), 0, nullptr, nullptr),
              CUDA_ERROR_NO_BINARY_FOR_GPU);
  }
  set("CAPABILITY", "89");
  CUfunction function = nullptr;
  ok(cuModuleLoadDataEx(&module, image.data(), 0, nullptr, nullptr));
  EXPECT_EQ(cuModuleGetFunction(&function, module, "k"), CUDA_SUCCESS);
}

TEST_F(Modules, WhatTheHostCannotJudgeIsRefused) {
  EXPECT_THROW(compile("nonsense"), std::runtime_error);
  EXPECT_THROW(compile(kernel("atomicrmw fadd ptr %out, float 1.0 monotonic")), std::runtime_error);
  EXPECT_THROW(compile(kernel("call i32 @llvm.nvvm.read.ptx.sreg.smid()")), std::runtime_error);
}

} // namespace
} // namespace tb::test
