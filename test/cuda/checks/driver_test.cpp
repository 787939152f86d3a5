// Memory, streams, events and graphs.

#include "test/cuda/checks/fixture.h"

#include <cmath>
#include <thread>

namespace tb::test {
namespace {

class Driver : public StandInTest {
protected:
  void SetUp() override {
    StandInTest::SetUp();
    a = allocate(8);
    b = allocate(8);
    ok(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 8, 0));
    *pinned = 0;
  }

  void fillA(CUstream on) { ok(cuMemsetD8Async(a, 1, 8, on)); }
  void copyAToB(CUstream on) { ok(cuMemcpyDtoDAsync(b, a, 8, on)); }
  uint64_t readB() { return download<uint64_t>(b, 1)[0]; }

  CUresult waitForBoth() {
    cuStreamSynchronize(stream);
    return cuStreamSynchronize(side);
  }

  static constexpr uint64_t kFilled = 0x0101'0101'0101'0101;

  CUdeviceptr a = 0;
  CUdeviceptr b = 0;
  uint64_t* pinned = nullptr;
};

TEST_F(Driver, FreshMemoryIsGarbageAndOutOfTheHostsReach) {
  EXPECT_TRUE(std::isnan(download(a, 1)[0]));
  EXPECT_DEATH(*static_cast<volatile char*>(pointer(a)) = 0, "");
}

TEST_F(Driver, MachineFollowsTheVariables) {
  set("MEMORY", "1000");
  EXPECT_EQ(cuMemAlloc(&a, 990), CUDA_ERROR_OUT_OF_MEMORY);
  ok(cuMemFree(a));
  EXPECT_EQ(cuMemAlloc(&a, 990), CUDA_SUCCESS);
  close();
  set("GPUS", "0");
  EXPECT_EQ(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

TEST_F(Driver, StaleAndForeignThingsAreCaught) {
  EXPECT_TRUE(breaches("out of bounds", [&] { return cuMemsetD8Async(a + 4, 0, 5, stream); }));
  EXPECT_TRUE(breaches("default stream", [&] { return cuMemsetD8Async(a, 0, 8, nullptr); }));
  ok(cuMemFree(a));
  EXPECT_TRUE(breaches("no live allocation", [&] { return cuMemsetD8Async(a, 0, 8, stream); }));
  ok(cuStreamDestroy(side));
  EXPECT_TRUE(breaches("stream was destroyed", [&] { return cuStreamQuery(side); }));
}

TEST_F(Driver, EachThreadNeedsTheContext) {
  std::thread([&] {
    EXPECT_TRUE(breaches("no context is current", [&] { return cuStreamQuery(stream); }));
    ok(cuCtxSetCurrent(context));
    EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  }).join();
}

TEST_F(Driver, ResultArrivesOnlyWhenTheHostWaitsForIt) {
  fillA(stream);
  ok(cuMemcpyDtoHAsync(pinned, a, 8, stream));
  ok(cuStreamSynchronize(side));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(*pinned, 0U);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  EXPECT_EQ(*pinned, kFilled);
}

TEST_F(Driver, OnlyAPageableSourceMayBeRefilledAtOnce) {
  uint64_t pageable = 5;
  ok(cuMemcpyHtoDAsync(b, &pageable, 8, stream));
  pageable = 6;
  EXPECT_EQ(readB(), 5U);

  ok(cuMemcpyHtoDAsync(b, pinned, 8, stream));
  *pinned = 6;
  EXPECT_TRUE(breaches("pinned source changed", [&] { return cuStreamSynchronize(stream); }));
}

TEST_F(Driver, EventsAndHostWaitsOrderStreams) {
  fillA(side);
  order(side, stream);
  copyAToB(stream);
  EXPECT_EQ(readB(), kFilled);
  fillA(side);
  EXPECT_EQ(waitForBoth(), CUDA_SUCCESS);
}

TEST_F(Driver, UnorderedReadIsCaughtThoughItSawTheRightValue) {
  fillA(stream);
  copyAToB(side);
  EXPECT_TRUE(breaches("reads bytes that a memset writes", [&] { return waitForBoth(); }));
}

TEST_F(Driver, UnorderedOverwriteIsCaught) {
  copyAToB(stream);
  fillA(side);
  EXPECT_TRUE(
      breaches("writes bytes that a copy on the device reads", [&] { return waitForBoth(); }));
}

TEST_F(Driver, FreeingJudgesWorkThatNobodyWaitedFor) {
  fillA(stream);
  fillA(side);
  EXPECT_TRUE(breaches("writes bytes that a memset writes", [&] { return cuMemFree(a); }));
}

TEST_F(Driver, NeighbouringBytesNeedNoOrder) {
  ok(cuMemsetD8Async(a, 1, 3, stream));
  ok(cuMemsetD8Async(a + 3, 1, 5, side));
  EXPECT_EQ(waitForBoth(), CUDA_SUCCESS);
}

TEST_F(Driver, EventsKeepSimulatedTime) {
  CUevent start = record(stream);
  fillA(stream);
  CUevent end = record(stream);
  float time = 0;
  EXPECT_TRUE(breaches("has not waited", [&] { return cuEventElapsedTime(&time, start, end); }));
  ok(cuEventSynchronize(end));
  ok(cuEventElapsedTime(&time, start, end));
  EXPECT_NEAR(time, 0.002, 1e-6);
}

TEST_F(Driver, GraphForksJoinsAndReplays) {
  CUgraphExec graph = capture([&] {
    order(stream, side);
    ok(cuMemcpyHtoDAsync(a, pinned, 8, side));
    order(side, stream);
    copyAToB(stream);
  });
  for (uint64_t value : {3, 4}) {
    *pinned = value;
    ok(cuGraphLaunch(graph, stream));
    ok(cuGraphLaunch(graph, stream));
    EXPECT_EQ(readB(), value);
  }
}

TEST_F(Driver, MissingGraphEdgeIsCaught) {
  CUgraphExec graph = capture([&] {
    order(stream, side);
    fillA(side);
    copyAToB(stream);
    order(side, stream);
  });
  ok(cuGraphLaunch(graph, stream));
  EXPECT_TRUE(breaches("missing dependency", [&] { return cuStreamSynchronize(stream); }));
}

TEST_F(Driver, ForkMustBeJoined) {
  EXPECT_TRUE(breaches("not joined", [&] {
    return !capture([&] {
      order(stream, side);
      fillA(side);
    });
  }));
}

TEST_F(Driver, CaptureForbidsWhatItCannotReplay) {
  CUevent outside = record(side);
  uint64_t pageable = 0;
  std::pair<const char*, std::function<int()>> cases[] = {
      {"allocation", [&] { return cuMemAlloc(&b, 8); }},
      {"querying a stream", [&] { return cuStreamQuery(stream); }},
      {"querying an event", [&] { return cuEventSynchronize(outside); }},
      {"outside the capture", [&] { return cuStreamWaitEvent(stream, outside, 0); }},
      {"pageable", [&] { return cuMemcpyHtoDAsync(a, &pageable, 8, stream); }},
      {"default stream", [&] { return cuMemsetD8Async(a, 0, 8, nullptr); }}};
  for (const auto& [words, call] : cases) {
    ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    EXPECT_TRUE(breaches(words, call));
    endBrokenCapture();
  }
  EXPECT_TRUE(breaches(
      "thread-local", [&] { return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); }));
}

TEST_F(Driver, CapturedEventMeansNothingOutside) {
  CUevent event = nullptr;
  capture([&] { event = record(stream); });
  EXPECT_TRUE(breaches("in a capture", [&] { return cuEventQuery(event); }));
  EXPECT_TRUE(breaches("in a capture", [&] { return cuStreamWaitEvent(side, event, 0); }));
}

} // namespace
} // namespace tb::test
