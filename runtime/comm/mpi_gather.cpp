#include "runtime/comm/mpi_gather.h"

#include "runtime/comm/mpi_watchdog.h"
#include "runtime/comm/polling.h"

#include <algorithm>

namespace tb::runtime {

MpiGather::MpiGather(Collectives& collectives, MpiWatchdog& watchdog, const MpiChannel& channel,
                     size_t maxMessageBytes, std::vector<std::span<std::byte>> buffers)
    : collectives_(collectives), watchdog_(watchdog), channel_(channel),
      maxMessageBytes_(maxMessageBytes), buffers_(std::move(buffers)) {
  for (const std::span<std::byte> buffer : buffers_)
    starts_.push_back(starts_.back() + buffer.size());
  copies_.resize(starts_.back() * channel.ranks);
  requests_.reserve(starts_.back() / maxMessageBytes + 1);
}

template <typename Visit>
void MpiGather::forEachPiece(size_t buffer, int rank, Visit visit) {
  for (size_t at = starts_[buffer]; at < starts_[buffer + 1];) {
    const size_t piece = at / maxMessageBytes_ * maxMessageBytes_;
    const size_t pieceBytes = std::min(maxMessageBytes_, starts_.back() - piece);
    const size_t end = std::min(starts_[buffer + 1], piece + pieceBytes);
    visit(buffers_[buffer].subspan(at - starts_[buffer], end - at),
          &copies_[piece * channel_.ranks + rank * pieceBytes + at - piece]);
    at = end;
  }
}

void MpiGather::start() {
  for (size_t buffer = 0; buffer < buffers_.size(); ++buffer)
    forEachPiece(buffer, channel_.rank,
                 [](std::span<std::byte> own, std::byte* copy) { std::ranges::copy(own, copy); });
  for (size_t piece = 0; piece < starts_.back(); piece += maxMessageBytes_)
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, &copies_[piece * channel_.ranks],
                   static_cast<int>(std::min(maxMessageBytes_, starts_.back() - piece)), MPI_BYTE,
                   channel_.comm, &requests_.emplace_back());
  ++runs_;
}

void MpiGather::progress() {
  while (!requests_.empty() && hasEnded(requests_.back()))
    requests_.pop_back();
}

void MpiGather::wait() {
  watchdog_.waitForRanks([&] {
    collectives_.progress();
    return requests_.empty();
  });
}

void MpiGather::receive(size_t buffer, int rank) {
  forEachPiece(buffer, rank, [](std::span<std::byte> own, const std::byte* copy) {
    std::copy_n(copy, own.size(), own.begin());
  });
}

} // namespace tb::runtime
