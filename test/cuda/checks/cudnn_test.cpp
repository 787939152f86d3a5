#include "test/cuda/checks/fixture.h"

#include <cudnn_graph.h>

#include <array>
#include <cmath>
#include <set>

namespace tb::test {
namespace {

using Descriptor = cudnnBackendDescriptor_t;
using Shape = std::array<int64_t, 4>;
using Pair = std::array<int64_t, 2>;
using Floats = std::vector<float>;

struct Operation {
  cudnnBackendDescriptorType_t type;
  /// Of alpha, beta, the convolution, x, w and y.
  std::array<cudnnBackendAttributeName_t, 6> names;
};

#define TB_NAME(prefix, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##name
#define TB_OPERATION(type, prefix, x, w, y)                                                        \
  {                                                                                                \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, {                                     \
      TB_NAME(prefix, ALPHA), TB_NAME(prefix, BETA), TB_NAME(prefix, CONV_DESC),                   \
          TB_NAME(prefix, x), TB_NAME(prefix, w), TB_NAME(prefix, y)                               \
    }                                                                                              \
  }
constexpr Operation kForward = TB_OPERATION(FORWARD, FORWARD, X, W, Y);
constexpr Operation kBackwardData = TB_OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY);
constexpr Operation kBackwardFilter = TB_OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);

/// Builds a descriptor.
class Make {
public:
  explicit Make(cudnnBackendDescriptorType_t type) {
    ok(cudnnBackendCreateDescriptor(type, &made_));
  }

  template <typename T>
  Make& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value,
            int count = 1) {
    ok(cudnnBackendSetAttribute(made_, name, type, count, static_cast<const void*>(&value)));
    return *this;
  }
  Make& child(cudnnBackendAttributeName_t name, Descriptor value) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, value);
  }

  Descriptor empty() { return made_; }
  Descriptor done() {
    ok(cudnnBackendFinalize(made_));
    return made_;
  }

private:
  Descriptor made_ = nullptr;
};

// Positions in mode A's list for f32.
enum Choice { Nondeterministic, ReducedSums, HugeWorkspace, NoPlan, Tf32, DownConverts, Good };

class Cudnn : public StandInTest {
protected:
  void SetUp() override {
    StandInTest::SetUp();
    ok(cudnnCreate(&handle));
    ok(cudnnSetStream(handle, stream));
    workspace = allocate(1 << 20);
  }

  Descriptor tensor(int index) {
    const auto [n, c, h, w] = shapes[index];
    return Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, types[index])
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shapes[index], 4)
        .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, Shape{h * w * c, 1, w * c, c}, 4)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, uids[index])
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16})
        .done();
  }

  Descriptor operation(const Operation& kind) {
    Descriptor window =
        Make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                 CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, stride, 2)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, dilation, 2)
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, before, 2)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, Pair{0, 0}, 2)
            .done();
    Make made(kind.type);
    made.set(kind.names[0], CUDNN_TYPE_FLOAT, 1.0F).set(kind.names[1], CUDNN_TYPE_FLOAT, 0.0F);
    for (int index = 0; index < 3; ++index)
      made.child(kind.names[3 + index], tensor(index));
    return made.child(kind.names[2], window).done();
  }

  std::vector<Descriptor> suggest(const Operation& kind,
                                  cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A) {
    Descriptor graph = Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                           .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
                           .child(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation(kind))
                           .done();
    Descriptor heuristics = Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                                .child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                .done();
    int64_t count = 0;
    ok(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
    std::vector<Descriptor> configs(count);
    for (Descriptor& config : configs)
      config = Make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).empty();
    ok(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count,
                                static_cast<void*>(configs.data())));
    configs.resize(count);
    return configs;
  }

  Descriptor plan(Descriptor config) {
    return Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
        .done();
  }

  cudnnStatus_t execute(Descriptor plan, std::array<CUdeviceptr, 3> xwy) {
    return cudnnBackendExecute(
        handle, plan,
        Make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, uids, 3)
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, xwy, 3)
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
            .done());
  }

  /// Runs a good engine on x, w and y, and returns the one that it wrote.
  Floats run(const Operation& kind, const std::array<Floats, 3>& xwy, int result) {
    std::array addresses = {upload(xwy[0]), upload(xwy[1]), upload(xwy[2])};
    ok(execute(plan(suggest(kind).back()), addresses));
    return download(addresses[result], xwy[result].size());
  }

  /// The first result of multiplying `x` by ones.
  float sumWith(Choice choice, float x) {
    CUdeviceptr y = allocate(8);
    ok(execute(plan(suggest(kForward)[choice]), {upload(Floats(6, x)), upload(Floats(4, 1)), y}));
    return download(y, 1)[0];
  }

  cudnnHandle_t handle = nullptr;
  CUdeviceptr workspace = 0;
  /// Three pixels of two channels, and a filter with two taps.
  std::array<Shape, 3> shapes = {{{1, 2, 1, 3}, {1, 2, 1, 2}, {1, 1, 1, 2}}};
  std::array<cudnnDataType_t, 3> types = {CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT};
  std::array<int64_t, 3> uids = {1, 2, 3};
  Pair stride = {1, 1};
  Pair dilation = {1, 1};
  Pair before = {0, 0};
  std::array<Floats, 3> known = {{{1, 2, 3, 4, 5, 6}, {1, 10, 100, 1000}, {1, 2}}};
};

TEST_F(Cudnn, KnownResults) {
  EXPECT_EQ(run(kForward, known, 2), (Floats{4321, 6543}));
  EXPECT_EQ(run(kBackwardData, known, 0), (Floats{1, 10, 102, 1020, 200, 2000}));
  EXPECT_EQ(run(kBackwardFilter, known, 1), (Floats{7, 10, 13, 16}));
}

TEST_F(Cudnn, GroupedStridedDilatedAndPadded) {
  shapes = {{{2, 4, 6, 5}, {6, 2, 3, 2}, {2, 6, 3, 3}}};
  stride = {2, 1};
  dilation = {1, 2};
  before = {1, 0};
  std::array<Floats, 3> given = {Floats(240), Floats(72), Floats(108)};
  std::array<Floats, 3> expected = given;
  int seed = 0;
  for (Floats& values : given)
    for (float& value : values)
      value = (seed = (seed * 31 + 7) % 101) % 9 - 4;

  for (int y = 0; y < 108; ++y) {
    int n = y / 54, p = y / 18 % 3, q = y / 6 % 3, k = y % 6;
    for (int tap = 0; tap < 12; ++tap) {
      int h = 2 * p - 1 + tap / 4, column = q + 2 * (tap / 2 % 2), c = k / 3 * 2 + tap % 2;
      if (h < 0)
        continue;
      int x = ((n * 6 + h) * 5 + column) * 4 + c, w = k * 12 + tap;
      expected[2][y] += given[0][x] * given[1][w];
      expected[0][x] += given[2][y] * given[1][w];
      expected[1][w] += given[2][y] * given[0][x];
    }
  }
  EXPECT_EQ(run(kForward, given, 2), expected[2]);
  EXPECT_EQ(run(kBackwardData, given, 0), expected[0]);
  EXPECT_EQ(run(kBackwardFilter, given, 1), expected[1]);
}

TEST_F(Cudnn, EarlyEnginesHaveTheFlawsThatTheirNotesName) {
  float x = 1 + 0x1p-15;
  EXPECT_EQ(sumWith(Good, x), 4 * x);
  for (Choice rounds : {Tf32, DownConverts, ReducedSums})
    EXPECT_EQ(sumWith(rounds, x), 4);
  std::set<float> results;
  for (int run = 0; run < 100; ++run)
    results.insert(sumWith(Nondeterministic, x));
  EXPECT_GT(results.size(), 1U);
  EXPECT_THROW(plan(suggest(kForward)[NoPlan]), std::runtime_error);
  EXPECT_TRUE(breaches("out of bounds", [&] { return sumWith(HugeWorkspace, x) == 0; }));

  Descriptor engine = Make(CUDNN_BACKEND_ENGINE_DESCRIPTOR).empty();
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes = {};
  int64_t count = 0;
  ok(cudnnBackendGetAttribute(suggest(kForward)[Nondeterministic], CUDNN_ATTR_ENGINECFG_ENGINE,
                              CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                              static_cast<void*>(&engine)));
  ok(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                              notes.size(), &count, notes.data()));
  EXPECT_EQ(count, 1);
  EXPECT_EQ(notes[0], CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
}

TEST_F(Cudnn, TimingFindsABetterEngineThanTheFirstGoodOne) {
  shapes = {{{1, 16, 1, 33}, {16, 16, 1, 2}, {1, 16, 1, 32}}};
  auto time = [&](Descriptor config) {
    CUevent start = record(stream);
    ok(execute(plan(config), {allocate(4096), allocate(4096), allocate(4096)}));
    CUevent end = record(stream);
    float milliseconds = 0;
    ok(cuEventSynchronize(end));
    ok(cuEventElapsedTime(&milliseconds, start, end));
    return milliseconds;
  };
  std::vector<Descriptor> configs = suggest(kForward);
  EXPECT_LT(time(configs[Good + 1]), time(configs[Good]));
}

TEST_F(Cudnn, OddChannelsNeedTheFallback) {
  shapes[0][1] = shapes[1][1] = 3;
  EXPECT_TRUE(suggest(kForward).empty());
  EXPECT_FALSE(suggest(kForward, CUDNN_HEUR_MODE_FALLBACK).empty());
}

TEST_F(Cudnn, WorkspaceIsDirtied) {
  ok(cuMemsetD8Async(workspace, 0, 1 << 20, stream));
  sumWith(Good, 1);
  EXPECT_TRUE(std::isnan(download(workspace, 1)[0]));
}

TEST_F(Cudnn, PlantedFaultHitsOneProblem) {
  set("FAULT", "conv:1");
  EXPECT_EQ(run(kForward, known, 2)[0], 4321);
  stride = {2, 1};
  EXPECT_FLOAT_EQ(run(kForward, known, 2)[0], 4321 * 1.1);
  EXPECT_EQ(run(kBackwardFilter, known, 1)[0], 7);
}

TEST_F(Cudnn, BadDescriptions) {
  auto describe = [&] { return !operation(kForward); };
  shapes[2][3] = 3;
  EXPECT_TRUE(breaches("y is 1x1x1x3", describe));
  before = {0, -1};
  EXPECT_TRUE(breaches("negative", describe));
  uids[1] = uids[0];
  EXPECT_TRUE(breaches("same UID", describe));
  types[0] = CUDNN_DATA_BFLOAT16;
  EXPECT_TRUE(breaches("share one type", describe));
  shapes[0][0] = int64_t{1} << 30;
  EXPECT_TRUE(breaches("2^31", describe));
}

TEST_F(Cudnn, BadExecutions) {
  Descriptor good = plan(suggest(kForward)[Good]);
  CUdeviceptr x = allocate(64), w = allocate(64), y = allocate(64);
  EXPECT_TRUE(breaches("misaligned", [&] { return execute(good, {x + 8, w, y}); }));
  EXPECT_TRUE(breaches("overlaps an input", [&] { return execute(good, {x, w, x + 16}); }));
  EXPECT_TRUE(breaches("overlaps an operand", [&] { return execute(good, {x, w, workspace}); }));

  ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  EXPECT_TRUE(breaches("no warm-up", [&] { return execute(good, {x, w, y}); }));
  endBrokenCapture();

  workspace += 128;
  EXPECT_TRUE(breaches("aligned to 256", [&] { return execute(good, {x, w, y}); }));
  ok(cudnnCreate(&handle));
  EXPECT_TRUE(breaches("default stream", [&] { return execute(good, {x, w, y}); }));
}

} // namespace
} // namespace tb::test
