#include "runtime/support/suggest.h"

#include <gtest/gtest.h>

namespace tb::runtime {
namespace {

TEST(Suggest, NamesTheNearestCandidateOnlyIfItIsClose) {
  const std::vector<std::string> names = {"lr", "epochs", "warmup_epochs", "momentum"};
  EXPECT_EQ(nearestName("epoch", names), "epochs");
  EXPECT_EQ(nearestName("rl", names), "lr");
  EXPECT_EQ(nearestName("MOMENTUM", names), "momentum");
  EXPECT_EQ(didYouMean("warmupepochs", names), "; did you mean `warmup_epochs`?");
  EXPECT_EQ(didYouMean("dropout", names), "");
  EXPECT_EQ(didYouMean("", names), "");
}

} // namespace
} // namespace tb::runtime
