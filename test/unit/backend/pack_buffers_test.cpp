#include "compiler/transforms/pack_buffers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace tb {
namespace {

bool collide(const Buffer& a, const Buffer& b) {
  return a.first <= b.last && b.first <= a.last && a.offset < b.offset + b.bytes &&
         b.offset < a.offset + a.bytes;
}

TEST(PackBuffers, BuffersInUseTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Buffer> buffers(1 + random() % 60);
    for (Buffer& buffer : buffers) {
      buffer.bytes = 64 * static_cast<int64_t>(1 + random() % 20);
      buffer.first = random() % 40;
      buffer.last = buffer.first + random() % 15;
    }
    const int64_t total = packBuffers(buffers);
    for (size_t i = 0; i < buffers.size(); ++i) {
      ASSERT_EQ(buffers[i].offset % 64, 0);
      ASSERT_LE(buffers[i].offset + buffers[i].bytes, total);
      for (size_t j = 0; j < i; ++j)
        ASSERT_FALSE(collide(buffers[i], buffers[j])) << "round " << round;
    }
  }
}

TEST(PackBuffers, AChainNeedsOnlyTwoOfItsLinks) {
  std::vector<Buffer> buffers;
  buffers.reserve(10);
  for (size_t step = 0; step < 10; ++step)
    buffers.push_back({.bytes = 128, .first = step, .last = step + 1});
  EXPECT_EQ(packBuffers(buffers), 256);
}

TEST(PackBuffers, SmallBuffersShareTheRoomOfALargeOne) {
  std::vector<Buffer> buffers = {{64, 0, 1}, {128, 1, 2}, {64, 0, 2}, {256, 3, 3}};
  EXPECT_EQ(packBuffers(buffers), 256);
}

} // namespace
} // namespace tb
