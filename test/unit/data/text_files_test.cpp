#include "test/unit/data/data_test.h"

namespace tb::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// By count and then by bytes, the ids are: b 0, <eos> 1, a 2, c 3, d 4.
constexpr std::string_view kText = " b a b \n c b a \n d b c \n";

class TextFiles : public ScratchTest {
protected:
  /// Each sample as its words, then its targets or a dash where they do not count. A star marks a
  /// start.
  std::vector<std::string> load(const std::filesystem::path& path, Purpose purpose = Purpose::Train,
                                const std::filesystem::path& trainingPath = {}) {
    spec.purpose = purpose;
    const std::vector<std::byte> index = indexDataset(root / path, spec, {trainingPath});
    if (index.empty())
      return {};
    const std::unique_ptr<Dataset> dataset = openDataset(root / path, index, spec);
    Batch batch(spec);
    std::vector<std::string> samples;
    for (int64_t sample = 0; sample < dataset->size(); ++sample) {
      const std::vector<std::span<std::byte>> inputs = batch.sampleAt(0);
      dataset->read(sample, {}, inputs);
      std::string text = inputs[3][0] == std::byte{1} ? "*" : "";
      for (size_t place = 0; place < 2; ++place)
        text += inputs[2][place] == std::byte{0}
                    ? "--"
                    : fmt::format("{}{}", valuesOf<int32_t>(inputs[0])[place],
                                  valuesOf<int32_t>(inputs[1])[place]);
      samples.push_back(text);
    }
    return samples;
  }

  std::string errorOf(const std::filesystem::path& path, Purpose purpose = Purpose::Train) {
    try {
      load(path, purpose);
    } catch (const Error& error) {
      return error.what();
    }
    return "(no error)";
  }

  DataSpec spec{Purpose::Train,
                2,
                {{"words", ElementType::I32, {2}, 5},
                 {"targets", ElementType::I32, {2}, 5},
                 {"scored", ElementType::Bool, {2}},
                 {"starts", ElementType::Bool, {}}},
                {{"text"}}};
};

// The ids are 020130 214031. Each pair of digits below is a word and its target.
TEST_F(TextFiles, EachRowGoesOnWhereItLeftOff) {
  write("ptb.train.txt", kText);
  EXPECT_THAT(load(""), ElementsAre("*0220", "*2114", "0113", "4003"));
  spec.batch = 1;
  spec.ranks = 2;
  EXPECT_THAT(load(""), ElementsAre("*0220", "*2114", "0113", "4003"));
}

TEST_F(TextFiles, EvaluationScoresEveryKnownWordButTheFirst) {
  write("ptb.train.txt", kText);
  write("ptb.valid.txt", "d c zebra a\nb\n");
  write("ptb.test.txt", "a a\n");
  EXPECT_THAT(load("", Purpose::Validate), ElementsAre("*4332", "*1001", "21--", "----"));
  EXPECT_THAT(load("ptb.test.txt", Purpose::Evaluate), ElementsAre("*22--", "*21--"));
}

TEST_F(TextFiles, ReadsTheFileHoweverItWasSaved) {
  write("clean/ptb.train.txt", kText);
  write("windows/PTB.Train.TXT", "\xEF\xBB\xBF\r\nb a\tb\r\n\r\n c  b a\r\n \r\nd b c");
  write("archive/simple-examples/data/ptb.train.txt", kText);
  write("archive/simple-examples/data/ptb.char.train.txt", "x _ y\n");
  EXPECT_EQ(load("windows"), load("clean"));
  EXPECT_EQ(load("archive"), load("clean"));
  EXPECT_TRUE(load("clean", Purpose::Validate).empty());
}

TEST_F(TextFiles, TextElsewhereTakesTheNumbersOfTheTrainingText) {
  write("one/novel.txt", kText);
  write("other/essay.txt", "d d\n");
  EXPECT_THAT(load("other/essay.txt", Purpose::Evaluate, root / "one/novel.txt"),
              ElementsAre("*44--", "*41--"));
  EXPECT_THAT(errorOf("other/essay.txt", Purpose::Evaluate), HasSubstr("there is none beside it"));
}

TEST_F(TextFiles, NamesWhatIsWrong) {
  write("none/readme.txt", "hello");
  write("short.txt", "a b\n");
  write("blank.txt", "\n \n");
  write("archive.tgz", std::string_view("a\nb\0c", 5));
  write("two/a/train.txt", kText);
  write("two/b/train.txt", kText);
  EXPECT_THAT(errorOf("two"), HasSubstr("b/train.txt are training texts"));
  EXPECT_THAT(errorOf("none"), HasSubstr("holds no training text"));
  EXPECT_THAT(errorOf("short.txt"), HasSubstr("3 words, too few for one step of 2 in each of 2"));
  EXPECT_THAT(errorOf("blank.txt"), HasSubstr("0 words"));
  EXPECT_THAT(errorOf("archive.tgz"), HasSubstr("archive.tgz is not a text file"));
}

} // namespace
} // namespace tb::runtime
