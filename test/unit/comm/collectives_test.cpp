// These tests hold for any number of ranks.

#include "runtime/comm/mpi_collectives.h"
#include "runtime/comm/mpi_communicator.h"
#include "runtime/comm/mpi_watchdog.h"
#include "runtime/support/random.h"

#include <gtest/gtest.h>

#include <iostream>

namespace tb::runtime {
namespace {

std::unique_ptr<Communicator> world;

MpiWatchdog& watchdog() { return dynamic_cast<MpiWatchdog&>(world->watchdog()); }

class Job : public testing::Environment {
public:
  void SetUp() override {
    world = connectWithMpi([](const std::string& message) { std::cerr << message << '\n'; });
  }
  void TearDown() override { world->finish(); }
};

const testing::Environment* const kJob = testing::AddGlobalTestEnvironment(new Job);

/// Values of many magnitudes, so that the order of a sum shows in its bits.
std::vector<float> valuesOf(uint64_t rank, uint64_t round, size_t count) {
  Random random{rank, round, count};
  std::vector<float> values(count);
  for (float& value : values)
    value = static_cast<float>(random.uniform(-1, 1) * (1 << random.below(20)));
  return values;
}

std::vector<float> sumInRankOrder(uint64_t round, size_t count) {
  std::vector<float> sum = valuesOf(0, round, count);
  for (int rank = 1; rank < world->ranks(); ++rank)
    std::ranges::transform(sum, valuesOf(rank, round, count), sum.begin(), std::plus());
  return sum;
}

template <typename T>
std::span<std::byte> bytesOf(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

TEST(Collectives, SumBucketsInRankOrderAgainAndAgain) {
  for (const size_t maxMessageBytes : {kMaxMessageBytes, size_t{1001}}) {
    MpiCollectives collectives(watchdog(), maxMessageBytes);
    std::vector<std::vector<float>> tensors;
    for (const size_t count : {1, 7, 20'000, 0, 100})
      tensors.emplace_back(count);
    AllReduce& small = collectives.planAllReduce(schema::DType::F32, {bytesOf(tensors[0])});
    AllReduce& large =
        collectives.planAllReduce(schema::DType::F32, {bytesOf(tensors[1]), bytesOf(tensors[2]),
                                                       bytesOf(tensors[3]), bytesOf(tensors[4])});

    for (uint64_t round = 0; round < 3; ++round) {
      for (std::vector<float>& tensor : tensors)
        std::ranges::copy(valuesOf(world->rank(), round, tensor.size()), tensor.begin());
      large.start();
      small.start();
      small.wait();
      large.wait();
      for (const std::vector<float>& tensor : tensors)
        EXPECT_EQ(tensor, sumInRankOrder(round, tensor.size()));
    }
  }
}

TEST(Collectives, SumIntegersExactlyAndSendAsLittleAsARing) {
  constexpr int64_t kBeyondDoubles = (int64_t{1} << 55) + 1;
  const int ranks = world->ranks();
  MpiCollectives collectives(watchdog());
  std::vector<int64_t> values(10 * ranks, kBeyondDoubles);
  AllReduce& sum = collectives.planAllReduce(schema::DType::I64, {bytesOf(values)});
  sum.start();
  sum.wait();
  EXPECT_EQ(values, std::vector(values.size(), ranks * kBeyondDoubles));
  EXPECT_EQ(collectives.bytesSent(), 2 * bytesOf(values).size() * (ranks - 1) / ranks);
}

TEST(Collectives, PollsAloneCarryASumThroughBothStages) {
  const size_t ranks = world->ranks();
  const size_t count = ranks * MpiCollectives::kPieceBytes;
  MpiCollectives collectives(watchdog());
  std::vector<float> values = valuesOf(world->rank(), 0, count);
  AllReduce& sum = collectives.planAllReduce(schema::DType::F32, {bytesOf(values)});
  sum.start();
  // The last piece's sums go out only once all its terms have arrived.
  watchdog().waitForRanks([&] {
    collectives.progress();
    return collectives.bytesSent() == 2 * bytesOf(values).size() * (ranks - 1) / ranks;
  });
  sum.wait();
  EXPECT_EQ(values, sumInRankOrder(0, count));
}

TEST(Collectives, GatherEveryRanksBuffersBesideASum) {
  for (const size_t maxMessageBytes : {kMaxMessageBytes, size_t{1001}}) {
    MpiCollectives collectives(watchdog(), maxMessageBytes);
    std::vector<float> small(3);
    std::vector<float> large(2000);
    std::vector<float> summed(10);
    AllGather& gather = collectives.planAllGather({bytesOf(small), bytesOf(large)});
    AllReduce& sum = collectives.planAllReduce(schema::DType::F32, {bytesOf(summed)});

    for (uint64_t round = 0; round < 2; ++round) {
      for (std::vector<float>* tensor : {&small, &large, &summed})
        std::ranges::copy(valuesOf(world->rank(), round, tensor->size()), tensor->begin());
      sum.start();
      gather.start();
      gather.wait();
      sum.wait();
      EXPECT_EQ(summed, sumInRankOrder(round, summed.size()));
      for (int rank = 0; rank < world->ranks(); ++rank) {
        gather.receive(1, rank);
        gather.receive(0, rank);
        EXPECT_EQ(small, valuesOf(rank, round, small.size()));
        EXPECT_EQ(large, valuesOf(rank, round, large.size()));
      }
    }
  }
}

TEST(Communicator, GathersInRankOrder) {
  const std::vector<int> squares = gatherOne(*world, world->rank() * world->rank());
  for (int rank = 0; rank < world->ranks(); ++rank)
    EXPECT_EQ(squares.at(rank), rank * rank);
}

TEST(Communicator, BroadcastsAVectorOfUnknownSize) {
  std::vector<float> values = valuesOf(world->rank(), 0, 5 + world->rank());
  broadcastVector(*world, values);
  EXPECT_EQ(values, valuesOf(0, 0, 5));
}

} // namespace
} // namespace tb::runtime
