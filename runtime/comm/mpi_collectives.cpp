#include "runtime/comm/mpi_collectives.h"

#include "runtime/artifact/variable.h"
#include "runtime/comm/addition.h"
#include "runtime/comm/mpi_watchdog.h"
#include "runtime/comm/polling.h"

#include <algorithm>

namespace tb::runtime {

/// The part of a bucket that one pair of MPI calls moves. Both buffers hold a slice for each rank.
struct MpiCollectives::Exchange {
  schema::DType dtype;
  size_t sliceBytes;
  /// This rank's values, and in the end the sums.
  std::byte* packed;
  /// Every rank's copy of this rank's slice.
  std::byte* copies;
  MPI_Request request = MPI_REQUEST_NULL;
  bool done = true;
};

class MpiCollectives::Bucket final : public AllReduce {
public:
  Bucket(MpiCollectives& owner, schema::DType dtype, std::vector<std::span<std::byte>> buffers)
      : owner_(owner), buffers_(std::move(buffers)) {
    size_t bytes = 0;
    for (const std::span<std::byte> buffer : buffers_)
      bytes += buffer.size();
    const size_t ranks = owner.scatterChannel_.ranks;
    const size_t element = elementBytes(dtype);
    const size_t bytesPerRank = (bytes / element + ranks - 1) / ranks * element;
    packed_.resize(bytesPerRank * ranks);
    copies_.resize(packed_.size());

    const size_t longestSlice = owner.maxMessageBytes_ / element * element;
    for (size_t begin = 0; begin < bytesPerRank; begin += longestSlice)
      exchanges_.push_back({dtype, std::min(longestSlice, bytesPerRank - begin),
                            &packed_[begin * ranks], &copies_[begin * ranks]});
  }

  void start() override {
    std::byte* next = packed_.data();
    for (const std::span<std::byte> buffer : buffers_)
      next = std::copy_n(buffer.data(), buffer.size(), next);
    for (Exchange& exchange : exchanges_)
      owner_.scatter(exchange);
  }

  void wait() override {
    owner_.watchdog_.waitForRanks([&] {
      owner_.progress();
      return std::ranges::all_of(exchanges_, &Exchange::done);
    });
    const std::byte* next = packed_.data();
    for (const std::span<std::byte> buffer : buffers_) {
      std::copy_n(next, buffer.size(), buffer.data());
      next += buffer.size();
    }
  }

private:
  MpiCollectives& owner_;
  std::vector<std::span<std::byte>> buffers_;
  std::vector<std::byte> packed_;
  std::vector<std::byte> copies_;
  std::vector<Exchange> exchanges_;
};

MpiCollectives::MpiCollectives(MpiWatchdog& watchdog, size_t maxMessageBytes)
    : watchdog_(watchdog), maxMessageBytes_(maxMessageBytes) {}

MpiCollectives::~MpiCollectives() = default;

AllReduce& MpiCollectives::planAllReduce(schema::DType dtype,
                                         std::vector<std::span<std::byte>> buffers) {
  return *buckets_.emplace_back(std::make_unique<Bucket>(*this, dtype, std::move(buffers)));
}

AllGather& MpiCollectives::planAllGather(std::vector<std::span<std::byte>> buffers) {
  return gathers_.emplace_back(*this, watchdog_, messageChannel_, maxMessageBytes_,
                               std::move(buffers));
}

uint64_t MpiCollectives::bytesSent() const {
  uint64_t bytes = bytesSent_;
  for (const MpiGather& gather : gathers_)
    bytes += gather.bytesSent();
  return bytes;
}

void MpiCollectives::progress() {
  watchdog_.poll();
  std::ranges::for_each(gathers_, &MpiGather::progress);
  for (; !scattering_.empty() && hasEnded(scattering_.front()->request); scattering_.pop_front())
    sumAndGather(*scattering_.front());
  for (; !gathering_.empty() && hasEnded(gathering_.front()->request); gathering_.pop_front())
    gathering_.front()->done = true;
}

void MpiCollectives::scatter(Exchange& exchange) {
  const auto count = static_cast<int>(exchange.sliceBytes);
  exchange.done = false;
  MPI_Ialltoall(exchange.packed, count, MPI_BYTE, exchange.copies, count, MPI_BYTE,
                scatterChannel_.comm, &exchange.request);
  scattering_.push_back(&exchange);
  bytesSent_ += exchange.sliceBytes * (scatterChannel_.ranks - 1);
}

void MpiCollectives::sumAndGather(Exchange& exchange) {
  const size_t bytes = exchange.sliceBytes;
  const std::span sums(exchange.packed + gatherChannel_.rank * bytes, bytes);
  std::copy_n(exchange.copies, bytes, sums.begin());
  for (int rank = 1; rank < gatherChannel_.ranks; ++rank)
    addElements(exchange.dtype, sums, exchange.copies + rank * bytes);
  MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, exchange.packed,
                 static_cast<int>(exchange.sliceBytes), MPI_BYTE, gatherChannel_.comm,
                 &exchange.request);
  gathering_.push_back(&exchange);
  bytesSent_ += exchange.sliceBytes * (gatherChannel_.ranks - 1);
}

} // namespace tb::runtime
