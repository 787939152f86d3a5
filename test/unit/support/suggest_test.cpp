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

TEST(Suggest, GivesUpOnAnEndlessName) {
  const std::string name(1 << 20, 'a');
  EXPECT_EQ(nearestName(name, std::vector{name + "b"}), std::nullopt);
}

} // namespace
} // namespace tb::runtime
