#include "runtime/support/safetensors.h"

#include "test/unit/support/scratch.h"

namespace tb::runtime {
namespace {

using enum ElementType;
using testing::ElementsAre;

class Safetensors : public ScratchTest {
protected:
  void writeSample() {
    const std::array<uint8_t, 3> flags = {1, 0, 1};
    const std::array<float, 4> weight = {1.5F, -2, 0, 4};
    const int64_t step = int64_t{1} << 40;
    writeSafetensors(root / "sample",
                     {{"a.flags", {Bool, {3}, std::as_bytes(std::span(flags))}},
                      {"b.weight", {F32, {2, 2}, std::as_bytes(std::span(weight))}},
                      {"empty", {F32, {0, 5}, {}}},
                      {"step", {I64, {}, std::as_bytes(std::span(&step, 1))}}},
                     {{"format", "pt"}});
  }

  template <typename T>
  std::vector<T> read(const char* name, ElementType type, size_t count) {
    std::vector<T> values(count);
    SafetensorsFile(root / "sample").read(name, type, std::as_writable_bytes(std::span(values)));
    return values;
  }

  void open(std::string_view contents) { const SafetensorsFile file(write("file", contents)); }
};

std::string fileWith(const std::string& header, size_t dataBytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header +
         std::string(dataBytes, '\0');
}

std::string entry(const char* name, const char* type, const char* shape, int begin, int end) {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": [{}, {}]}})", name,
                     type, shape, begin, end);
}

TEST_F(Safetensors, WhatIsWrittenIsReadBackAligned) {
  writeSample();
  const SafetensorsFile file(root / "sample");
  EXPECT_EQ(file.metadata(), (Metadata{{"format", "pt"}}));
  EXPECT_EQ(file.tensors().size(), 4U);
  EXPECT_THAT(file.find("empty")->shape, ElementsAre(0, 5));
  for (const auto& [name, tensor] : file.tensors())
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.bytes.data()) % elementBytes(tensor.type), 0U);
  EXPECT_THAT(read<double>("b.weight", F64, 4), ElementsAre(1.5, -2, 0, 4));
  EXPECT_THAT(read<int32_t>("a.flags", I32, 3), ElementsAre(1, 0, 1));
  EXPECT_THAT(read<int64_t>("step", I64, 1), ElementsAre(int64_t{1} << 40));
}

TEST_F(Safetensors, ReadingNeverLosesAValueInSilence) {
  writeSample();
  expectError([&] { read<float>("bias", F32, 4); }, "no tensor `bias`");
  expectError([&] { read<float>("b.weight", F32, 3); }, "has 4 elements, not 3");
  expectError([&] { read<int32_t>("b.weight", I32, 4); }, "I32 cannot represent");
  expectError([&] { read<int32_t>("step", I32, 1); }, "I32 cannot represent");
  expectError([&] { read<uint8_t>("b.weight", Bool, 4); }, "BOOL cannot represent");
}

TEST_F(Safetensors, EveryTruncationIsRefused) {
  writeSample();
  const std::string whole = contentsOf(root / "sample");
  for (size_t size = 0; size < whole.size(); ++size)
    expectError([&] { open(whole.substr(0, size)); }, size > 8 ? "cut short" : "has only");
}

TEST_F(Safetensors, AFaultyHeaderIsExplained) {
  const std::string first = entry("a", "F32", "[1]", 0, 4);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {first + ",", "not valid JSON"},
      {R"("a": 3)", "`a` has no valid `dtype`"},
      {R"("__metadata__": {"a": 1})", "not a map of strings"},
      {entry("a", "F8_E4M3", "[8]", 0, 8), "unsupported type F8_E4M3"},
      {entry("a", "F32", "[-2]", 0, 8), "no valid `shape`"},
      {entry("a", "F32", "[2]", 8, 0), "no valid `data_offsets`"},
      {entry("a", "F32", "[3]", 0, 8), "has 8 bytes, but F32[3] needs 12"},
      {entry("a", "F32", "[4294967296, 4294967296]", 0, 0), "impossible shape"},
      {entry("a", "F32", "[0, 4294967296, 4294967296]", 0, 0), "impossible shape"},
      {first, "last 4 bytes belong to no tensor"},
      {entry("a", "F32", "[1]", 4, 8), "follows bytes that belong to no tensor"},
      {first + "," + entry("b", "F32", "[2]", 0, 8), "`b` overlaps"},
      {first + "," + entry("b", "U8", "[6]", 2, 8), "`b` overlaps"},
  };
  for (const auto& [entries, message] : cases)
    expectError([&] { open(fileWith("{" + entries + "}", 8)); }, message);
}

TEST_F(Safetensors, AHeaderHasLimits) {
  const auto withAxes = [](size_t rank) {
    const std::string shape = formatShape(std::vector<int64_t>(rank, 1));
    return fileWith("{" + entry("a", "U8", shape.c_str(), 0, 1) + "}", 1);
  };
  open(withAxes(32));
  expectError([&] { open(withAxes(33)); }, "33 axes, over the limit of 32");

  const std::string brackets(100, '[');
  open(fileWith(R"({"__metadata__": {"a": "\")" + brackets + R"("}})", 0));
  expectError([&] { open(fileWith(R"({"a\\":)" + brackets, 0)); }, "over the limit of 16 levels");

  const uint64_t length = (32U << 20) + 1;
  expectError([&] { open(std::string(reinterpret_cast<const char*>(&length), 8) + "{}"); },
              "over the limit of 32 MiB");
}

TEST_F(Safetensors, OtherFormatsAreRecognised) {
  expectError([&] { open("PK\x03\x04 and the rest of an archive"); }, "as torch.save writes");
  expectError([&] { open("version https://git-lfs.github.com/spec/v1\n"); }, "git lfs pull");
  expectError([&] { open("<!doctype html><html></html>"); }, "does not start with a safetensors");
}

} // namespace
} // namespace tb::runtime
