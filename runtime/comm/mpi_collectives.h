#pragma once

#include "runtime/comm/mpi_channel.h"
#include "runtime/comm/mpi_gather.h"
#include "runtime/device/collectives.h"

#include <cstdint>
#include <deque>
#include <memory>

namespace tb::runtime {

class MpiWatchdog;

/// Sums buckets over the ranks while the caller computes.
///
/// A bucket is packed and cut into one slice for each rank. An all-to-all brings every rank's
/// copy of slice R to rank R, which adds them in rank order, and an all-gather spreads the sums.
/// That sends as little as a ring. Unlike MPI_Iallreduce, it promises the same bits on every
/// rank and in every run, whichever algorithm the library picks.
class MpiCollectives final : public Collectives {
public:
  /// A bucket takes this many times its own size.
  static constexpr uint64_t kStagingCopies = 2;

  /// MPI sends a long message once the receiver agrees, and over TCP that answer queues behind the
  /// receiver's own message. In one piece, the two directions of a link would take turns.
  static constexpr size_t kPieceBytes = 256 << 10;

  explicit MpiCollectives(MpiWatchdog& watchdog, size_t maxMessageBytes = kPieceBytes);
  ~MpiCollectives() override;

  int ranks() const override { return scatterChannel_.ranks; }
  AllReduce& planAllReduce(schema::DType dtype, std::vector<std::span<std::byte>> buffers) override;
  AllGather& planAllGather(std::vector<std::span<std::byte>> buffers) override;
  void progress() override;

  uint64_t bytesSent() const;

private:
  class Bucket;
  struct Exchange;

  void scatter(Exchange& exchange);
  void sumAndGather(Exchange& exchange);

  MpiWatchdog& watchdog_;
  size_t maxMessageBytes_;
  /// Each stage starts its exchanges in the same order on all ranks, but the stages interleave
  /// as timing has it, so each has a channel.
  MpiChannel scatterChannel_;
  MpiChannel gatherChannel_;
  MpiChannel messageChannel_;
  std::deque<Exchange*> scattering_;
  std::deque<Exchange*> gathering_;
  /// Owned here, since MPI may still write to them after an error has unwound their device.
  std::vector<std::unique_ptr<Bucket>> buckets_;
  std::deque<MpiGather> gathers_;
  uint64_t bytesSent_ = 0;
};

} // namespace tb::runtime
