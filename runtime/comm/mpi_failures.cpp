#include "runtime/comm/mpi_failures.h"

#include "runtime/comm/polling.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <utility>

namespace tb::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// How long the reporter listens for ranks that fail with the first.
constexpr std::chrono::seconds kListenTime{1};

/// How long a failed rank waits for the reporter, which may be busy or stuck, before it reports by
/// itself. Higher ranks wait longer, so that the lowest has ended them by then.
constexpr std::chrono::seconds kPatience{20};
constexpr std::chrono::seconds kPatienceSpread{8};

} // namespace

void MpiFailures::poll() {
  receiveCauses();
  if (!causes_.empty())
    conclude();
}

void MpiFailures::fail(const std::string& cause, int reporter) {
  causes_[channel_.rank] = cause;
  if (channel_.rank == reporter)
    conclude();

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(cause.data(), static_cast<int>(cause.size()), MPI_CHAR, reporter, /*tag=*/0,
            channel_.comm, &request);
  const auto deadline =
      Clock::now() + kPatience + Clock::duration(kPatienceSpread) * channel_.rank / channel_.ranks;
  pollUntil([&] {
    hasEnded(request);
    return Clock::now() > deadline;
  });
  abortJob();
}

void MpiFailures::receiveCauses() {
  while (true) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel_.comm, &arrived, &status);
    if (arrived == 0)
      return;
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string& cause = causes_[status.MPI_SOURCE];
    cause.resize(length);
    MPI_Recv(cause.data(), length, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, channel_.comm,
             MPI_STATUS_IGNORE);
  }
}

void MpiFailures::conclude() {
  const auto deadline = Clock::now() + kListenTime;
  pollUntil([&] {
    receiveCauses();
    return std::cmp_equal(causes_.size(), channel_.ranks) || Clock::now() > deadline;
  });
  abortJob();
}

void MpiFailures::abortJob() {
  const std::string& cause = causes_.begin()->second;
  std::vector<int> ranks;
  for (const auto& [rank, itsCause] : causes_)
    if (itsCause == cause)
      ranks.push_back(rank);

  if (std::cmp_equal(ranks.size(), channel_.ranks))
    report_(cause);
  else
    report_(
        fmt::format("rank{} {}: {}", ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "), cause));
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

} // namespace tb::runtime
