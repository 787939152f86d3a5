#include "test/cuda/checks/fixture.h"

#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace tb::test {
namespace {

using Floats = std::vector<float>;

class Nccl : public StandInTest {
protected:
  void SetUp() override {
    StandInTest::SetUp();
    ok(ncclGetUniqueId(&id));
  }

  void join(int ranks, int rank) {
    ok(ncclCommInitRank(&comm, ranks, id, rank));
    values = upload<float>({1.0F + rank, 10.0F + rank});
    ok(cuStreamSynchronize(stream));
  }

  ncclResult_t sum(CUstream on, size_t count = 2, size_t offset = 0) {
    void* buffer = pointer(values + offset * sizeof(float));
    return ncclAllReduce(buffer, buffer, count, ncclFloat32, ncclSum, comm, on);
  }

  /// Runs `body` as ranks 0 and 1, in a process each, whose failures fail the test.
  static void onTwoRanks(const std::function<void(int)>& body) {
    pid_t children[2];
    for (int rank : {0, 1}) {
      std::fflush(nullptr);
      children[rank] = fork();
      if (children[rank] != 0)
        continue;
      alarm(60);
      EXPECT_NO_THROW(body(rank));
      std::fflush(nullptr);
      _exit(HasFailure());
    }
    for (pid_t child : children) {
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
  }

  ncclUniqueId id = {};
  ncclComm_t comm = nullptr;
  CUdeviceptr values = 0;
};

/// Lets one process wait for another, as MPI would.
class Signal {
public:
  Signal() { ok(pipe(ends_)); }
  ~Signal() {
    ::close(ends_[0]);
    ::close(ends_[1]);
  }

  void raise() { ok(write(ends_[1], "", 1) != 1); }
  void await() {
    char byte = 0;
    ok(read(ends_[0], &byte, 1) != 1);
  }

private:
  int ends_[2] = {};
};

TEST_F(Nccl, SumsAcrossProcessesInAndOutOfGraphs) {
  onTwoRanks([&](int rank) {
    open(rank);
    join(2, rank);
    ok(ncclGroupStart());
    ok(sum(stream, 1, 0));
    ok(sum(stream, 1, 1));
    ok(ncclGroupEnd());
    EXPECT_EQ(download(values, 2), (Floats{3, 21}));
    CUgraphExec graph = capture([&] { ok(sum(stream)); });
    for (int step = 0; step < 3; ++step)
      ok(cuGraphLaunch(graph, stream));
    EXPECT_EQ(download(values, 2), (Floats{24, 168}));
    ok(cuGraphExecDestroy(graph));
    ok(ncclCommDestroy(comm));
  });
}

TEST_F(Nccl, NeitherRankHasToBeWaitingForTheOtherToGoOn) {
  Signal polled;
  Signal finished;
  onTwoRanks([&](int rank) {
    open(rank);
    join(2, rank);
    if (rank == 1) {
      polled.await();
      ok(sum(stream));
      finished.await();
      return;
    }
    ok(sum(stream));
    for (int poll = 0; poll < 5; ++poll)
      EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    polled.raise();
    EXPECT_EQ(download(values, 2), (Floats{3, 21}));
    finished.raise();
  });
}

TEST_F(Nccl, CountsMustMatch) {
  onTwoRanks([&](int rank) {
    open(rank);
    join(2, rank);
    EXPECT_TRUE(breaches("mismatch", [&] {
      ok(sum(stream, 1 + rank));
      return cuStreamSynchronize(stream);
    }));
  });
}

TEST_F(Nccl, NoRankMaySkipACollective) {
  onTwoRanks([&](int rank) {
    open(rank);
    join(2, rank);
    if (rank == 0)
      ok(sum(stream));
    else
      ok(ncclCommDestroy(comm));
    auto wait = [&] { return cuStreamSynchronize(stream); };
    EXPECT_EQ(static_cast<bool>(breaches("without issuing collective 0", wait)), rank == 0);
  });
}

TEST_F(Nccl, PlantedHangStopsInitialization) {
  set("FAULT", "nccl_init_hang:0");
  EXPECT_EXIT((ualarm(200'000, 0), join(1, 0)), testing::KilledBySignal(SIGALRM), "");
}

TEST_F(Nccl, RanksCannotShareAGpu) {
  onTwoRanks([&](int rank) {
    EXPECT_TRUE(breaches("on one GPU", [&] { return ncclCommInitRank(&comm, 2, id, rank); }));
  });
}

TEST_F(Nccl, CollectivesMustBeOrdered) {
  join(1, 0);
  ok(sum(stream, 1, 0));
  ok(sum(side, 1, 1));
  ok(cuStreamSynchronize(stream));
  EXPECT_TRUE(breaches("missing dependency", [&] { return cuStreamSynchronize(side); }));
}

TEST_F(Nccl, GraphsGoBeforeTheCommunicator) {
  join(1, 0);
  ok(sum(stream));
  CUgraphExec graph = capture([&] { ok(sum(stream)); });
  EXPECT_TRUE(breaches("before the graphs", [&] { return ncclCommDestroy(comm); }));
  ok(cuGraphExecDestroy(graph));
  EXPECT_EQ(ncclCommDestroy(comm), ncclSuccess);
}

TEST_F(Nccl, ReportCountsCollectivesThatCanOverlap) {
  join(1, 0);
  ok(sum(stream));
  CUfunction idle = load("define ptx_kernel void @k() { ret void }", 0);
  CUgraphExec graph = capture([&] {
    for (size_t bucket : {0, 1}) {
      ok(launch(idle, 1, 1, {}));
      order(stream, side);
      ok(sum(side, 1, bucket));
    }
    order(side, stream);
    ok(launch(idle, 1, 1, {}));
  });
  ok(cuGraphLaunch(graph, stream));
  EXPECT_EQ(lastLaunch("nccl_overlapped"), "1");
}

TEST_F(Nccl, PlantedFaultsStallTheStreamUntilAnAbort) {
  for (auto [fault, expected] :
       {std::pair{"nccl_hang:0:1", ncclSuccess}, {"nccl_error:0:1", ncclSystemError}}) {
    set("FAULT", fault);
    join(1, 0);
    ok(sum(stream));
    ok(cuStreamSynchronize(stream));
    ok(sum(stream));
    for (int poll = 0; poll < 5; ++poll)
      EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    ncclResult_t error = ncclInProgress;
    ok(ncclCommGetAsyncError(comm, &error));
    EXPECT_EQ(error, expected);
    ok(ncclCommAbort(comm));
    EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  }
}

} // namespace
} // namespace tb::test
