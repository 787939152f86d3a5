#include "runtime/data/table.h"
#include "test/unit/support/scratch.h"

namespace tb::runtime {
namespace {

using testing::ElementsAre;

class TableTest : public ScratchTest {
protected:
  /// Each row as NAME/AGE/TOWN.
  std::vector<std::string> rowsOf(std::string_view text) const {
    Table table(write("t.csv", text), layout);
    std::vector<std::string> rows;
    while (table.next())
      rows.push_back(fmt::format("{}/{}/{}", table.text(0), table.integer(1), table.text(2)));
    return rows;
  }

  void expectFault(std::string_view text, const std::string& message) const {
    expectError([&] { rowsOf(text); }, message);
  }

  void allowNoHeader() {
    layout.isRow = [](std::span<const std::string> cells) {
      return cells.size() > 1 && parseInteger(cells[1]);
    };
  }

  TableLayout layout{.columns = {{{"firstName"}}, {{"age", "years"}}, {{"town"}, true}},
                     .limits = {.bytes = 1 << 20, .lines = 10}};
};

TEST_F(TableTest, IsTheSameHoweverItWasSaved) {
  allowNoHeader();
  const std::u16string wide = u"\uFEFFfirstName\tage\ttown\r\nAnn\t31\tRome\r\nBo\t7";
  for (const std::string& text : std::vector<std::string>{
           "firstName,age,town\nAnn,31,Rome\nBo,7,\n",
           "\xEF\xBB\xBF\"First Name\";\"AGE\";\"Town\"\r\n\"Ann\";\"31\";\"Rome\"\r\nBo;7",
           "town|years|id|first_name\rRome|31|1|Ann\r|7|2|Bo\r",
           "sep=,\nPeople, here\n\nfirstName , age, town,\nAnn, 31.0,\xC2\xA0Rome,\n \nBo,7\n,,,",
           "```\n| firstName | age | town |\n|:--|--|--|\n| Ann | 31 | Rome |\n| Bo | 7 | |\n```",
           "firstName  age  town\nAnn   31  Rome\nBo  7\n", "Ann::31::Rome\nBo::7\n",
           "By firstName, age and town\n\ntown;age;firstName\nRome;31;Ann\n;7;Bo",
           "All the people,,\nAnn,31,Rome\nBo,7\n",
           std::string(reinterpret_cast<const char*>(wide.data()), 2 * wide.size())})
    EXPECT_THAT(rowsOf(text), ElementsAre("Ann/31/Rome", "Bo/7/")) << text;
}

TEST_F(TableTest, QuotesKeepSeparatorsAndQuotes) {
  EXPECT_THAT(rowsOf("firstName,age\n\"Ann, \"\"A\"\"\",3"), ElementsAre("Ann, \"A\"/3/"));
}

TEST_F(TableTest, FaultsNameTheLine) {
  expectFault("\n \n", "t.csv is empty");
  expectFault("People\nfirstName;height\nAnn;2",
              "t.csv:2: `firstName;height` is not a row, nor a header with the column `age`");
  expectFault("firstName,age,years", "t.csv:1: columns 2 and 3 could both be `age`");
  expectFault("firstName,age\n\nAnn,1.000",
              "t.csv:3: `age` must be a whole number, but is `1.000`");
  expectFault("firstName,age\nAnn", "t.csv:2: `age` must be a whole number, but is missing");
  expectFault("firstName,age\nAnn,1,234", "t.csv:2: `Ann,1,234` has 3 cells, but the table has 2");
  expectFault("firstName,age\n\"Ann,1", "t.csv:2: a quote is not closed");
}

TEST_F(TableTest, ADamagedFirstRowIsNoTitle) {
  allowNoHeader();
  expectFault("Ann::3l::Rome\nBo::7", "t.csv:1: `Ann::3l::Rome` is not a row");
}

TEST_F(TableTest, ACommentThatNamesOtherColumnsIsNotPassedOver) {
  allowNoHeader();
  expectFault("# name,zip,born\nAnn,31,Rome\n", "t.csv:1: `# name,zip,born` is not a row");
}

TEST_F(TableTest, HasLimits) {
  expectFault("firstName,age\n" + std::string(70'000, 'x'), "t.csv:2: the line is over the limit");
  expectFault("firstName,age" + std::string(11, '\n'), "over the limit of 10 lines");
}

} // namespace
} // namespace tb::runtime
