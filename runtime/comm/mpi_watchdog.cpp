#include "runtime/comm/mpi_watchdog.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <climits>
#include <condition_variable>

namespace tb::runtime {
namespace {

using namespace std::chrono_literals;

/// Polls come between any two kernels, and need not all cost a search of MPI's queues.
constexpr auto kPollInterval = 1ms;

/// How long ranks have to answer a roll call.
constexpr auto kAnswerTime = 2s;

/// Long work is announced several times within a timeout, so that one late message does no harm.
constexpr int kSignalsPerTimeout = 4;
constexpr auto kStandInNap = 20ms;

constexpr size_t kRanksNamed = 8;

} // namespace

MpiWatchdog::MpiWatchdog(FailureReporter report)
    : failures_(std::move(report)), processes_(channel_.ranks) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  ProcessName mine{};
  fmt::format_to_n(mine.data(), mine.size() - 1, "host {}, pid {}", host.data(), getpid());
  MPI_Allgather(mine.data(), sizeof mine, MPI_CHAR, processes_.data(), sizeof mine, MPI_CHAR,
                channel_.comm);
}

void MpiWatchdog::poll() {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (now - lastPoll_ < kPollInterval)
    return;
  lastPoll_ = now;
  failures_.poll();
  receiveSignals();
}

void MpiWatchdog::check(Clock::time_point start, std::string_view what) {
  const std::scoped_lock lock(mutex_);
  poll();
  if (!isOverdue(start)) {
    rollCall_.reset();
  } else if (!rollCall_) {
    rollCall_ = {Clock::now(), std::vector(channel_.ranks, false)};
    rollCall_->present[channel_.rank] = true;
    sendToOthers(Signal::RollCall);
  } else if (Clock::now() - rollCall_->start > kAnswerTime) {
    giveUp(what);
  }
}

void MpiWatchdog::fail(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  failures_.fail(cause, /*reporter=*/0);
}

void MpiWatchdog::giveUp(std::string_view what) {
  const std::vector<bool>& present = rollCall_->present;
  std::vector<std::string> silent;
  for (int rank = 0; rank < channel_.ranks; ++rank)
    if (!present[rank])
      silent.push_back(fmt::format("rank {} ({})", rank, processes_[rank].data()));
  if (silent.empty())
    fail(fmt::format("{}, though every rank answers; if none is stuck, only slow, raise --timeout",
                     describeWait(what)));

  if (const size_t count = silent.size(); count > kRanksNamed) {
    silent.resize(kRanksNamed);
    silent.push_back(fmt::format("{} more", count - kRanksNamed));
  }
  const std::string names = fmt::format("{}", fmt::join(silent, " and "));
  failures_.fail(fmt::format("{}, with no answer; if that is slow and not stuck, raise --timeout",
                             describeWait(names)),
                 /*reporter=*/static_cast<int>(std::ranges::find(present, true) - present.begin()));
}

void MpiWatchdog::beginLongWork() {
  if (longWorkDepth_++ == 0)
    standIn_ = std::jthread(std::bind_front(&MpiWatchdog::standIn, this));
}

void MpiWatchdog::endLongWork() {
  if (--longWorkDepth_ == 0)
    standIn_ = {};
}

void MpiWatchdog::standIn(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::condition_variable_any stopped;
  for (Clock::time_point due; !stop.stop_requested();) {
    if (Clock::now() >= due) {
      sendToOthers(Signal::StillWorking);
      due = Clock::now() + timeout() / kSignalsPerTimeout;
    }
    poll();
    stopped.wait_for(lock, stop, kStandInNap, [] { return false; });
  }
  sendToOthers(Signal::StillWorking);
}

void MpiWatchdog::receiveSignals() {
  while (true) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel_.comm, &arrived, &status);
    if (arrived == 0)
      return;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, channel_.comm,
             MPI_STATUS_IGNORE);
    switch (static_cast<Signal>(status.MPI_TAG)) {
    case Signal::RollCall:
      send(Signal::Present, status.MPI_SOURCE);
      break;
    case Signal::Present:
      if (rollCall_)
        rollCall_->present[status.MPI_SOURCE] = true;
      break;
    case Signal::StillWorking:
      // A rank's own long work may wait for its GPU, and that is nothing for others to excuse.
      if (longWorkDepth_ == 0)
        excuse();
      break;
    }
  }
}

void MpiWatchdog::send(Signal signal, int rank) const {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, rank, static_cast<int>(signal), channel_.comm, &request);
  MPI_Request_free(&request);
}

void MpiWatchdog::sendToOthers(Signal signal) const {
  for (int rank = 0; rank < channel_.ranks; ++rank)
    if (rank != channel_.rank)
      send(signal, rank);
}

} // namespace tb::runtime
