#include "runtime/train/settings.h"

#include "test/unit/runtime/sample_program.h"

namespace tb::runtime {
namespace {

using testing::HasSubstr;

/// The value of the setting that `option` names, or the error.
std::string resolve(const std::string& option, const std::optional<std::string>& value) {
  schema::ProgramT program = sampleProgram();
  addSetting(program, "weight_decay", schema::DType::F64, {}, {1e-4});
  addSetting(program, "rounds", schema::DType::I64, {}, {2});
  addSetting(program, "nesterov", schema::DType::Bool, {}, {0});
  addSetting(program, "drops", schema::DType::F64, {3}, {30, 60, 80});
  const std::vector<SettingOption> options = {{option, value}};
  const std::vector<std::string> others = {"--threads"};
  try {
    for (const Setting& setting : resolveSettings(toArtifact(program), options, others))
      if (optionName(setting.variable.name) == option)
        return setting.text();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

TEST(Settings, TakeValuesAsUsersTypeThem) {
  EXPECT_EQ(resolve("--weight-decay", "5e-1"), "0.5");
  EXPECT_EQ(resolve("--weight-decay", ".25"), "0.25");
  EXPECT_EQ(resolve("--rounds", "1e3"), "1000");
  EXPECT_EQ(resolve("--nesterov", std::nullopt), "true");
  EXPECT_EQ(resolve("--nesterov", "False"), "false");
  EXPECT_EQ(resolve("--drops", "1,2,3.5"), "1,2,3.5");
  EXPECT_EQ(resolve("--drops", "[1, 2, 3]"), "1,2,3");
}

TEST(Settings, RefuseValuesOfAnotherKind) {
  for (const char* value : {"fast", "0.1x", "nan", "inf", "1e999"})
    EXPECT_THAT(resolve("--weight-decay", value), HasSubstr("takes a number")) << value;
  EXPECT_THAT(resolve("--weight-decay", "0,1"), HasSubstr("takes one value"));
  EXPECT_THAT(resolve("--weight-decay", ""), HasSubstr("takes one value"));
  EXPECT_THAT(resolve("--weight-decay", std::nullopt), HasSubstr("needs a value"));
  EXPECT_THAT(resolve("--rounds", "1.5"), HasSubstr("takes a whole number"));
  EXPECT_THAT(resolve("--nesterov", "2"), HasSubstr("takes true or false"));
  EXPECT_THAT(resolve("--drops", "1,2"), HasSubstr("a list of 3"));
  EXPECT_THAT(resolve("--drops", "1,,2"), HasSubstr("takes a number"));
}

TEST(Settings, SuggestWhatAnUnknownOptionMeant) {
  EXPECT_THAT(resolve("--wieght-decay", "0"), HasSubstr("did you mean `--weight-decay`?"));
  EXPECT_THAT(resolve("--thread", "2"), HasSubstr("did you mean `--threads`?"));
  EXPECT_THAT(resolve("--batch", "64"), HasSubstr("tbc compile -D batch=64"));
  EXPECT_THAT(resolve("--colour", "red"), HasSubstr("--help lists"));
}

} // namespace
} // namespace tb::runtime
