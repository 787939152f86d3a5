#include "runtime/data/batch.h"
#include "test/unit/data/data_test.h"

#include <set>

namespace tb::runtime {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

/// User 9 has too few ratings. User 7 rates item 30 twice, and user 5 two items at one time.
constexpr std::string_view kRows = "9,99,1.0,1\n"
                                   "7,30,4.0,50\n"
                                   "5,20,3.5,10\n"
                                   "7,10,2.0,20\n"
                                   "7,30,5.0,15\n"
                                   "5,40,1.0,10\n"
                                   "7,50,1.0,5\n";
constexpr std::string_view kHeader = "userId,movieId,rating,timestamp\n";

class RatingsTest : public ScratchTest {
protected:
  void SetUp() override {
    ScratchTest::SetUp();
    write("ml/ratings.csv", fmt::format("{}{}", kHeader, kRows));
  }

  DataSpec specFor(Purpose purpose) const {
    const std::vector<int64_t> row =
        purpose == Purpose::Train ? std::vector<int64_t>() : std::vector{candidates};
    DataSpec spec{
        purpose, 1, {{"u", I32, row, users}, {"i", I32, row, items}, {"y", I32, row}}, {stage}};
    if (purpose != Purpose::Train)
      spec.inputs.push_back({"id", I64, row});
    return spec;
  }

  std::unique_ptr<Dataset> open(const std::string& path, Purpose purpose = Purpose::Train) const {
    const DataSpec spec = specFor(purpose);
    return openDataset(root / path, indexDataset(root / path, spec), spec);
  }

  Batch readAll(Purpose purpose, uint64_t seed = 0) const {
    const std::unique_ptr<Dataset> dataset = open("ml", purpose);
    DataSpec spec = specFor(purpose);
    spec.batch = dataset->size();
    Batch batch(spec);
    for (int64_t sample = 0; sample < dataset->size(); ++sample)
      dataset->read(sample, {seed, static_cast<uint64_t>(sample)}, batch.sampleAt(sample));
    return batch;
  }

  void expectFault(std::string_view text, const std::string& message) const {
    write("bad.csv", text);
    expectError([&] { open("bad.csv"); }, message);
  }

  int64_t users = 100;
  int64_t items = 100;
  int64_t candidates = 50;
  Stage stage{"ratings",
              {{"negatives", {1}}, {"min_ratings", {2}}},
              {{"users_constant", "people"}, {"items_constant", "films"}}};
};

TEST_F(RatingsTest, TrainingHasAllButTheLatestAndThenNegatives) {
  const Batch batch = readAll(Purpose::Train);
  EXPECT_THAT(valuesOf<int32_t>(batch.inputs[0]), ElementsAre(0, 0, 1, 0, 0, 1));
  const std::vector<int32_t> drawn = valuesOf<int32_t>(batch.inputs[1]);
  EXPECT_THAT(std::vector(drawn.begin(), drawn.begin() + 3), ElementsAre(0, 4, 1));
  EXPECT_THAT(valuesOf<int32_t>(batch.inputs[2]), ElementsAre(1, 1, 1, 0, 0, 0));
  EXPECT_THAT(open("ml")->description(),
              HasSubstr("2 users and 5 items; left out 1 user with fewer than 2 ratings; left out "
                        "1 repeated rating"));
}

TEST_F(RatingsTest, NegativesComeFromAllTheDatasItemsAndNoOthers) {
  std::set<int32_t> drawn;
  for (uint64_t seed = 0; seed < 40; ++seed)
    drawn.insert(valuesOf<int32_t>(readAll(Purpose::Train, seed).inputs[1]).back());
  EXPECT_THAT(drawn, ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(RatingsTest, CandidatesAvoidTheTrainingItemsAndEndWithTheHeldOutOne) {
  for (const char* choice : {"drawn", "all"}) {
    stage.texts["candidates"] = choice;
    const Batch batch = readAll(Purpose::Validate);
    const std::vector<int32_t> drawn = valuesOf<int32_t>(batch.inputs[1]);
    std::vector<int64_t> ids = valuesOf<int64_t>(batch.inputs[3]);
    EXPECT_THAT(std::set(drawn.begin(), drawn.begin() + candidates), ElementsAre(1, 2, 3));
    EXPECT_THAT(std::set(drawn.begin() + candidates, drawn.end()), ElementsAre(0, 2, 3, 4));
    EXPECT_EQ(ids[candidates - 1], 10);
    EXPECT_EQ(ids.back(), 40);
    // Each item has its id once for each user.
    std::erase(ids, -1);
    EXPECT_THAT(ids, testing::UnorderedElementsAre(20, 10, 40, 30, 10, 40, 50));
  }
  EXPECT_EQ(open("ml", Purpose::Predict)->sampleName(1), "user 5");
}

TEST_F(RatingsTest, EveryFormGivesTheSameData) {
  std::string dat;
  for (const char c : kRows)
    dat += c == ',' ? "::" : std::string(1, c);
  write("other/ml-1m/RATINGS.DAT", dat);
  write("headless.txt", kRows);
  write("dates.csv",
        "Time;Item ID;User\n2005-04-02 23:59:50;30;7\n2001-01-01T00:00:00;20;5\n"
        "2005-04-03 00:00:01;10;7\n978307200;40;5\n2004-12-31 23:59:59;5000000000;7\n");
  for (const char* path : {"ml/ratings.csv", "other/ml-1m", "other", "headless.txt", "dates.csv"})
    EXPECT_EQ(open(path)->fingerprint(), open("ml")->fingerprint()) << path;
  write("later.csv", fmt::format("{}5,20,1,9\n5,30,1,99", kRows));
  EXPECT_NE(open("later.csv")->fingerprint(), open("ml")->fingerprint());
}

TEST_F(RatingsTest, DataThatOutgrowsATableNamesTheConstant) {
  users = 2;
  items = 5;
  EXPECT_EQ(open("ml")->size(), 6);
  items = 4;
  expectError([&] { open("ml"); }, "has room for 4 items; compile it with `-D films=5`");
  users = 1;
  expectError([&] { open("ml"); }, "compile it with `-D people=2 -D films=5`");
}

TEST_F(RatingsTest, FaultsAreNamed) {
  const std::string header(kHeader);
  expectFault(header, "has a header, but no ratings");
  expectFault("movieId,title,genres\n1,Up,Comedy",
              "bad.csv:1: `movieId,title,genres` is not a row");
  expectFault(header + "1,2,3,4\n1,x,3,4", "bad.csv:3: `movieId` must be a whole number");
  expectFault(header + "-1,2,3,4", "bad.csv:2: `userId` must be at least 0");
  expectFault(header + "1,2,n/a,4", "bad.csv:2: `rating` must be a number, but is `n/a`");
  expectFault(header + "1,2,3,9.65E+08", "bad.csv:2: `timestamp` must be whole seconds or a date");
  expectFault(header + "1,2,3,2001-02-30 00:00:00", "bad.csv:2: `timestamp`");
  expectFault(header + "1,2,3,4", "has the 2 ratings that the model's `min_ratings` asks for");
  expectFault(header + "1,2,3,4\n1,2,3,5", "has rated a second item");

  write("ml2/ratings.csv", kRows);
  expectError([&] { open(""); }, "has several sets of ratings");
  write("empty/README.txt", "");
  expectError([&] { open("empty"); }, "has no ratings.csv or ratings.dat");
  write("ml-20m.zip", "PK");
  expectError([&] { open("ml-20m.zip"); }, "is an archive; unpack it");
  expectError([&] { indexDataset(root / "ml2", specFor(Purpose::Evaluate), {root / "ml"}); },
              "leave out --eval-data");
}

} // namespace
} // namespace tb::runtime
