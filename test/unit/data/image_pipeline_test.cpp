// The pixels of decoding and resizing are compared with Pillow's in test/parity/test_data.py.

#include "runtime/data/image_pipeline.h"

#include "test/unit/data/data_test.h"

#include <set>

namespace tb::runtime {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

/// Transforms a square image whose bytes count up from 1.
std::vector<float> transform(int64_t side, int channels, std::vector<Stage> stages,
                             uint64_t seed = 0) {
  stages.insert(stages.begin(), {"images", {{"channels", {static_cast<double>(channels)}}}});
  const DataSpec spec{Purpose::Train, 1, {{"x", ElementType::F32, {side, side, channels}}}, stages};
  Image whole({side, side}, channels);
  for (size_t i = 0; i < whole.pixels().size(); ++i)
    whole.row(0)[i] = i + 1;
  const auto render = [&](Rect region) {
    Image part(region.size(), channels);
    part.paste(whole, region, 0, 0);
    return part;
  };
  Batch batch(spec);
  ImagePipeline(spec, {spec.stages.front(), {"channels"}})
      .apply({whole.size(), render}, {seed}, batch.inputs[0]);
  return valuesOf<float>(batch.inputs[0]);
}

/// All that a stage makes of the image {1, 2; 3, 4}.
std::set<std::vector<int>> outcomesOf(const Stage& stage) {
  std::set<std::vector<int>> outcomes;
  for (uint64_t seed = 0; seed < 200; ++seed)
    outcomes.insert(Contents{.values = transform(2, 1, {stage}, seed)}.pixels());
  return outcomes;
}

TEST(ImagePipeline, FlipSwapsLeftAndRight) {
  EXPECT_EQ(outcomesOf({"flip"}), (std::set<std::vector<int>>{{1, 2, 3, 4}, {2, 1, 4, 3}}));
}

TEST(ImagePipeline, RandomTurnGoesCounterClockwiseAsFarAsItMay) {
  std::set<std::vector<int>> expected = {{1, 2, 3, 4}, {2, 4, 1, 3}, {4, 3, 2, 1}};
  EXPECT_EQ(outcomesOf({"random_turn", {{"most", {2}}}}), expected);
  expected.insert({3, 1, 4, 2});
  EXPECT_EQ(outcomesOf({"random_turn"}), expected);
}

TEST(ImagePipeline, RandomCropReachesEveryOffsetAndPadsWithBlack) {
  const std::set<std::vector<int>> expected = {{0, 0, 0, 1}, {0, 0, 1, 2}, {0, 0, 2, 0},
                                               {0, 1, 0, 3}, {1, 2, 3, 4}, {2, 0, 4, 0},
                                               {0, 3, 0, 0}, {3, 4, 0, 0}, {4, 0, 0, 0}};
  EXPECT_EQ(outcomesOf({"random_crop", {{"size", {2}}, {"padding", {1}}}}), expected);
}

TEST(ImagePipeline, ValueTransformsApplyInTheirOrder) {
  const Stage normalize{"normalize", {{"mean", {0, 1, 2}}, {"std", {0.5}}}};
  EXPECT_THAT(transform(1, 3, {normalize, {"bgr"}}),
              ElementsAre(FloatEq(6.F / 255 - 4), FloatEq(4.F / 255 - 2), FloatEq(2.F / 255)));
  EXPECT_THAT(transform(1, 3, {{"bgr"}, normalize}),
              ElementsAre(FloatEq(6.F / 255), FloatEq(4.F / 255 - 2), FloatEq(2.F / 255 - 4)));
}

TEST(ImagePipeline, AFaultyStageIsExplained) {
  const std::vector<std::pair<Stage, std::string>> cases = {
      {{"centre_crop"}, "did you mean `center_crop`?"},
      {{"resize"}, "must be one number, but is missing"},
      {{"resize", {{"sise", {2}}}}, "did you mean `size`?"},
      {{"resize", {{"size", {2.5}}}}, "a whole number from 1"},
      {{"resize", {{"size", {2}}}, {{"filter", "box"}}}, R"("bilinear" or "bicubic")"},
      {{"resize", {{"size", {3}}}}, "3x3 after its transforms, but the model takes 2x2"},
      {{"random_crop", {{"size", {3}}}}, "too small for a `random_crop` of 3"},
      {{"random_resized_crop", {{"size", {2}}, {"area", {1, 0.5}}}}, "0 < low <= high"},
      {{"normalize", {{"mean", {0, 0}}, {"std", {1}}}}, "must be 3 numbers"},
      {{"normalize", {{"mean", {0}}, {"std", {0}}}}, "must be above 0"},
  };
  for (const auto& [stage, message] : cases)
    expectError([&] { transform(2, 3, {stage}); }, message);
}

} // namespace
} // namespace tb::runtime
