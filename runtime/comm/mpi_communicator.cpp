#include "runtime/comm/mpi_communicator.h"

#include "runtime/comm/mpi_collectives.h"
#include "runtime/comm/mpi_watchdog.h"
#include "runtime/comm/polling.h"
#include "runtime/support/error.h"

#include <array>

namespace tb::runtime {
namespace {

std::vector<int> findHostRanks(const MpiChannel& world) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(world.comm, MPI_COMM_TYPE_SHARED, world.rank, MPI_INFO_NULL, &host);
  int count = 0;
  MPI_Comm_size(host, &count);
  std::vector<int> ranks(count);
  MPI_Allgather(&world.rank, 1, MPI_INT, ranks.data(), 1, MPI_INT, host);
  MPI_Comm_free(&host);
  return ranks;
}

class MpiCommunicator final : public Communicator {
public:
  explicit MpiCommunicator(FailureReporter report)
      : hostRanks_(findHostRanks(channel_)), watchdog_(std::move(report)), collectives_(watchdog_) {
  }

  int rank() const override { return channel_.rank; }
  int ranks() const override { return channel_.ranks; }
  std::vector<int> hostRanks() const override { return hostRanks_; }

  void barrier() override {
    MPI_Ibarrier(channel_.comm, &request_);
    wait();
  }

  void broadcast(std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      const size_t count = std::min(bytes.size(), kMaxMessageBytes);
      MPI_Ibcast(bytes.data(), static_cast<int>(count), MPI_BYTE, /*root=*/0, channel_.comm,
                 &request_);
      wait();
      bytes = bytes.subspan(count);
    }
  }

  void allGather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    if (mine.size() > kMaxMessageBytes)
      throw Error("cannot gather {} bytes from each rank; the limit is {}", mine.size(),
                  kMaxMessageBytes);
    const auto count = static_cast<int>(mine.size());
    MPI_Iallgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, channel_.comm,
                   &request_);
    wait();
  }

  Collectives* collectives() override { return ranks() > 1 ? &collectives_ : nullptr; }
  uint64_t bytesSent() const override { return collectives_.bytesSent(); }

  void finish() override {
    // Within MPI_Finalize, rank 0 would no longer hear of a failure.
    barrier();
    MPI_Finalize();
  }

  [[noreturn]] void fail(const std::string& cause) override { watchdog_.fail(cause); }
  Watchdog& watchdog() override { return watchdog_; }

private:
  void wait() {
    watchdog_.waitForRanks([&] { return hasEnded(request_); });
  }

  MpiChannel channel_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::vector<int> hostRanks_;
  MpiWatchdog watchdog_;
  MpiCollectives collectives_;
};

} // namespace

std::unique_ptr<Communicator> connectWithMpi(FailureReporter report) {
  int provided = 0;
  // During long work, the watchdog has a thread of its own.
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  return std::make_unique<MpiCommunicator>(std::move(report));
}

std::string mpiVersion() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

} // namespace tb::runtime
