#pragma once

#include "runtime/comm/mpi_channel.h"
#include "runtime/device/collectives.h"

#include <cstdint>

namespace tb::runtime {

class MpiWatchdog;

/// Gathers a bucket from all ranks while the caller computes. Its buffers travel packed together.
class MpiGather final : public AllGather {
public:
  /// A wait keeps all of `collectives` moving.
  MpiGather(Collectives& collectives, MpiWatchdog& watchdog, const MpiChannel& channel,
            size_t maxMessageBytes, std::vector<std::span<std::byte>> buffers);

  void start() override;
  void wait() override;
  void receive(size_t buffer, int rank) override;

  void progress();

  /// As in a ring, where a rank passes on all messages but one.
  uint64_t bytesSent() const { return runs_ * starts_.back() * (channel_.ranks - 1); }

private:
  /// Calls `visit` with each stretch of a buffer, and the place of `rank`'s copy of it.
  template <typename Visit>
  void forEachPiece(size_t buffer, int rank, Visit visit);

  Collectives& collectives_;
  MpiWatchdog& watchdog_;
  const MpiChannel& channel_;
  size_t maxMessageBytes_;
  std::vector<std::span<std::byte>> buffers_;
  /// Where each buffer starts in the packed message, and where that ends.
  std::vector<size_t> starts_ = {0};
  /// For each piece of the message that one MPI call moves, every rank's copy of it.
  std::vector<std::byte> copies_;
  /// Of the pieces that are on their way.
  std::vector<MPI_Request> requests_;
  uint64_t runs_ = 0;
};

} // namespace tb::runtime
