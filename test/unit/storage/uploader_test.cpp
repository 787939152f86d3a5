#include "runtime/storage/uploader.h"

#include <gtest/gtest.h>

namespace tb::runtime::storage {
namespace {

TEST(Uploader, LargerFilesAreSentLessOften) {
  EXPECT_EQ(growthInterval(0).count(), 60);
  EXPECT_EQ(growthInterval(uint64_t{1} << 20).count(), 60);
  EXPECT_EQ(growthInterval(uint64_t{75} << 20).count(), 20 * 60);
}

} // namespace
} // namespace tb::runtime::storage
