// How --verify measures errors, and how a divergence is recognised.

#include "runtime/train/comparison.h"
#include "runtime/train/numbers.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

namespace tb::runtime {
namespace {

using schema::DType;
using schema::Role;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename T = float>
std::vector<std::byte> bytesOf(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

TEST(Flaws, AreFoundInAnyBlockAndType) {
  std::vector<float> values(100000);
  EXPECT_EQ(worstFlaw(DType::F32, bytesOf(values)), Flaw::None);
  values.back() = -kInfinity;
  EXPECT_EQ(worstFlaw(DType::F32, bytesOf(values)), Flaw::MinusInfinity);
  values.front() = kInfinity;
  EXPECT_EQ(worstFlaw(DType::F32, bytesOf(values)), Flaw::Infinity);
  // These bits are an infinity in one 16-bit type, and a number or a NaN in the other.
  EXPECT_EQ(worstFlaw(DType::F16, bytesOf<uint16_t>({0x7C00})), Flaw::Infinity);
  EXPECT_EQ(worstFlaw(DType::BF16, bytesOf<uint16_t>({0x7C00})), Flaw::None);
  EXPECT_EQ(worstFlaw(DType::F16, bytesOf<uint16_t>({0x7F80})), Flaw::NotANumber);
}

class Errors : public testing::Test {
protected:
  using Values = std::vector<float>;

  /// Returns the error of the variable that it adds.
  double add(std::string name, Role role, const Values& expected, const Values& actual,
             const Values& before = {}) {
    variables_.push_back({.index = variables_.size(),
                          .name = std::move(name),
                          .role = role,
                          .shape = {std::ssize(expected)}});
    before_.push_back(bytesOf(before.empty() ? Values(expected.size()) : before));
    expected_.push_back(bytesOf(expected));
    actual_.push_back(bytesOf(actual));
    return variableErrors(variables_, before_, expected_, actual_).back();
  }

private:
  std::vector<Variable> variables_;
  Snapshot before_, expected_, actual_;
};

TEST_F(Errors, AreRelativeToTheWholeTensor) {
  EXPECT_NEAR(add("predict.y", Role::Output, {3, 4}, {3, 4.5}), 0.1, 1e-9);
  EXPECT_EQ(add("predict.zero", Role::Output, {0, 0}, {0, 0}), 0);
}

TEST_F(Errors, OfRoundingAloneAreSmallBesideTheLayersOtherGradients) {
  add("grad.conv.weight", Role::Staged, {1, -1}, {1, -1});
  EXPECT_LT(add("grad.conv.bias", Role::Staged, {1e-7F, 0}, {-1e-7F, 0}), 1e-6);
  EXPECT_GT(add("grad.other.weight", Role::Staged, {0.1F, 0}, {-0.1F, 0}), 1);
}

TEST_F(Errors, OfAWeightAreRelativeToItsUpdate) {
  EXPECT_NEAR(add("w", Role::Param, {1.125F}, {1.25F}, /*before=*/{1}), 1, 1e-9);
}

TEST_F(Errors, AreInfiniteOnlyIfTheCpuHasNoOverflow) {
  EXPECT_TRUE(std::isinf(add("grad.a", Role::Staged, {1, 2}, {1, NAN})));
  EXPECT_EQ(add("grad.b", Role::Staged, {1, 2, kInfinity}, {1, NAN, NAN}), 0);
}

TEST_F(Errors, AllowForOneTie) {
  EXPECT_EQ(add("predict.class", Role::Output, {1, 2, 3}, {1, 2, 9}), 0);
  EXPECT_GT(add("predict.other", Role::Output, {1, 2, 3}, {1, 9, 9}), 1);
  EXPECT_EQ(add("eval.top1.sum", Role::Output, {3}, {4}), 0);
  EXPECT_GT(add("eval.top5.sum", Role::Output, {3}, {5}), 0.5);
  EXPECT_GT(add("eval.top1.weight", Role::Output, {3}, {4}), 0.3);
}

} // namespace
} // namespace tb::runtime
