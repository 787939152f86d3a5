#include "test/unit/data/data_test.h"
#include "test/unit/data/sample_files.h"

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using namespace std::string_literals;
using enum Purpose;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ImageFolder : public DataTest {
protected:
  void addImages(std::initializer_list<const char*> names) {
    for (const char* name : names)
      write(name, pngFile(1, 1));
  }
};

TEST_F(ImageFolder, ClassesAreNumberedBySortedName) {
  addImages({"dog/2.png", "cat/1.JPEG", "dog/more/3.png", "emu/no-extension"});
  const Contents data = load("");
  EXPECT_THAT(data.names,
              ElementsAre("cat/1.JPEG", "dog/2.png", "dog/more/3.png", "emu/no-extension"));
  EXPECT_THAT(data.labels, ElementsAre(0, 1, 1, 2));
  EXPECT_THAT(data.values, testing::Each(0.2F));
}

TEST_F(ImageFolder, ClutterIsPassedOverAndOtherFilesAreReported) {
  addImages({"cat/1.png", "loose.png", ".ipynb_checkpoints/1.png", "__MACOSX/cat/1.png"});
  for (const char* name : {"cat/._1.png", "cat/Thumbs.db", ".DS_Store", "cat/notes.txt"})
    write(name, "text");
  const Contents data = load("");
  EXPECT_THAT(data.labels, ElementsAre(0));
  EXPECT_THAT(data.description, HasSubstr("1 file in no class folder (loose.png)"));
  EXPECT_THAT(data.description, HasSubstr("1 file not JPEG or PNG (cat/notes.txt)"));
}

TEST_F(ImageFolder, AHeldOutSplitTakesTheTrainingSplitsNumbers) {
  addImages({"Train/cat/1.png", "Train/dog/2.png", "val/dog/3.png", "test/cat/4.png"});
  EXPECT_THAT(load("").labels, ElementsAre(0, 1));
  EXPECT_THAT(load("", Validate).labels, ElementsAre(1));
  for (const char* path : {"", "val", "val/", "val/.", "Train/../val"})
    EXPECT_THAT(load(path, Evaluate).labels, ElementsAre(1)) << path;
  addImages({"val/dogs/5.png"});
  expectError([&] { load("", Validate); }, "did you mean `dog`?");
}

TEST_F(ImageFolder, EvaluationDataElsewhereTakesTheTrainingDatasNumbers) {
  addImages({"here/cat/1.png", "here/dog/2.png", "there/dog/3.png"});
  EXPECT_THAT(load("there", Evaluate, root / "here").labels, ElementsAre(1));
}

TEST_F(ImageFolder, AClassMayBeCalledTrain) {
  addImages({"bus/1.png", "train/2.png"});
  EXPECT_THAT(load("").labels, ElementsAre(0, 1));
  EXPECT_THAT(load("", Validate).labels, IsEmpty());
}

TEST_F(ImageFolder, UnlabelledImagesServeOnlyToPredict) {
  addImages({"train/cat/1.png", "test/2.png"});
  EXPECT_THAT(load("", Validate).names, IsEmpty());
  EXPECT_THAT(load("", Predict).names, ElementsAre("test/2.png"));
  EXPECT_THAT(load("test/2.png", Predict).names, ElementsAre("test/2.png"));
  expectError([&] { load("", Evaluate); }, "have no labels");
}

TEST_F(ImageFolder, LinksAreFollowedOnce) {
  addImages({"store/1.png", "set/dog/2.png"});
  fs::create_directory_symlink(root / "store", root / "set/cat");
  fs::create_directory_symlink(root / "set", root / "set/dog/loop");
  EXPECT_THAT(load("set").names, ElementsAre("set/cat/1.png", "set/dog/2.png"));
  fs::remove_all(root / "store");
  expectError([&] { load("set"); }, "set/cat is a link to");
}

TEST_F(ImageFolder, WhatIsWrongIsNamed) {
  expectError([&] { load("absent"); }, "absent: No such file");
  expectError([&] { load(""); }, "found no JPEG or PNG images");
  expectError([&] { load(write("set.tar", "text")); }, "an archive must be unpacked");
  addImages({"val/cat/1.png", "val/dog/2.png"});
  expectError([&] { load(""); }, "has no training split");
  setClasses(1);
  expectError([&] { load("val"); }, "`-D classes=2`");
}

TEST_F(ImageFolder, ADamagedImageIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file is empty"},
      {"<html>", "the file is neither a JPEG nor a PNG"},
      {pngFile(1, 1).substr(0, 40), "the PNG is truncated"},
      {"\xFF\xD8\xFF\xE0", "the JPEG is truncated"},
  };
  for (const auto& [contents, cause] : cases) {
    write("cat/bad.jpg", contents);
    expectError([&] { load(""); }, "cat/bad.jpg: " + cause);
  }
}

TEST_F(ImageFolder, ABrokenLinkToAnImageIsOnlyABadSample) {
  addImages({"cat/1.png"});
  fs::create_symlink("absent", root / "cat/2.png");
  EXPECT_EQ(openDataset(root, indexDataset(root, spec), spec)->size(), 2);
  expectError([&] { load(""); }, "cat/2.png: No such file");
}

TEST_F(ImageFolder, AnIndexServesACopyElsewhere) {
  addImages({"here/train/cat/1.png", "there/train/cat/1.png"});
  const std::vector<std::byte> index = indexDataset(root / "here/", spec);
  EXPECT_EQ(openDataset(root / "there", index, spec)->sampleName(0),
            root / "there/train/cat/1.png");
}

TEST_F(ImageFolder, TheFingerprintFollowsNamesAndLabelsButNotThePlace) {
  addImages({"here/cat/1.png", "here/dog/2.png", "there/train/cat/1.png", "there/train/dog/2.png"});
  const Contents here = load("here");
  EXPECT_EQ(here.fingerprint, 8465624384008322998U) << "checkpoints hold this number";
  EXPECT_EQ(load("there").fingerprint, here.fingerprint);
  EXPECT_EQ(load("there").spotCheck, here.spotCheck);

  write("there/train/dog/2.png", jpegFile(1, 1, JCS_RGB));
  EXPECT_EQ(load("there").fingerprint, here.fingerprint);
  EXPECT_NE(load("there").spotCheck, here.spotCheck);

  write("there/synsets.txt", "dog\ncat\n");
  EXPECT_NE(load("there").fingerprint, here.fingerprint);
  fs::rename(root / "here/dog/2.png", root / "here/dog/3.png");
  EXPECT_NE(load("here").fingerprint, here.fingerprint);
}

TEST_F(ImageFolder, FoldersHaveLimits) {
  fs::path deep = "deep";
  for (int level = 0; level < 64; ++level)
    deep /= "a";
  write(deep / "1.png", pngFile(1, 1));
  EXPECT_EQ(load("deep").names.size(), 1U);
  fs::create_directory(root / deep / "a");
  expectError([&] { load("deep"); }, "over the limit of 64 folders");

  // There are 2^30 ways to the last folder.
  fs::create_directories(root / "maze/0");
  for (int level = 1; level <= 30; ++level) {
    const fs::path next = root / fmt::format("maze/{}", level);
    fs::create_directory(next);
    for (const char* name : {"left", "right"})
      fs::create_directory_symlink(next, root / fmt::format("maze/{}/{}", level - 1, name));
  }
  expectError([&] { load("maze"); }, "in more than 1000 ways");
}

TEST_F(ImageFolder, ImagesHaveLimits) {
  const std::string jpeg = jpegFile(1, 1, JCS_GRAYSCALE, /*isProgressive=*/true);
  fs::resize_file(write("cat/1.jpg", jpeg), (1U << 30) + 1);
  expectError([&] { load(""); }, "over the limit of 1024 MiB");

  constexpr size_t kMarkerToSize = 5;
  write("cat/1.jpg", std::string(jpeg).replace(jpeg.find("\xFF\xC2") + kMarkerToSize, 4, "uuuu"));
  expectError([&] { load(""); }, "30069x30069 is over the limit");

  const size_t lastScan = jpeg.rfind("\xFF\xDA");
  std::string scans = jpeg;
  for (int i = 0; i < 500; ++i)
    scans.insert(lastScan, jpeg, lastScan, jpeg.size() - 2 - lastScan);
  write("cat/1.jpg", scans);
  expectError([&] { load(""); }, "over the limit of 500 scans");
}

class ClassList : public ImageFolder {
protected:
  void SetUp() override {
    ImageFolder::SetUp();
    addImages({"set/val/a/1.png", "set/val/c/2.png"});
  }

  std::vector<int32_t> labelsWith(std::string_view list) {
    write("set/synsets.txt", list);
    return load("set/val", Evaluate).labels;
  }
};

TEST_F(ClassList, IsReadHoweverItWasSaved) {
  const std::vector<std::string> lists = {
      "c\nb\na\n",
      "c\r\nb\r\na",
      "c\rb\ra\r",
      "\uFEFFc\nb\na\n",
      "\xFF\xFE"
      "c\0\n\0b\0\n\0a\0"s,
      "# classes\n\n  c \t\nb\n\na\n\n",
      "c crow, raven\nb\tbee\na,ant\n",
      "c\u00A0crow\nb\na\u00A0\n",
      "sep=;\n\"c\";\"crow\"\n;\n\"b\";\"bee\"\n\"a\";\"ant\"\n",
      "```text\nc\n---\nb\na\n```\n",
  };
  for (const std::string& list : lists)
    EXPECT_THAT(labelsWith(list), ElementsAre(2, 0)) << list;
}

TEST_F(ClassList, NamesMayHoldSpaces) {
  addImages({"set/val/a b/3.png"});
  EXPECT_THAT(labelsWith("a b\nc\na\n"), ElementsAre(2, 0, 1));
}

TEST_F(ClassList, IsFoundInTheSplitInTheRootAndBesideIt) {
  for (const char* place : {"set/val/synsets.txt", "set/synsets.txt", "synsets.txt"}) {
    const fs::path list = write(place, "c\nb\na\n");
    EXPECT_THAT(load("set", Evaluate).labels, ElementsAre(2, 0)) << place;
    fs::remove(list);
  }
  write("synsets.txt", "another\ndata\nset\n");
  expectError([&] { load("set", Evaluate); }, "2 of the model's 10 classes, and nothing says");
  setClasses(2);
  EXPECT_THAT(load("set", Evaluate).labels, ElementsAre(0, 1));
}

TEST_F(ClassList, AModelForOnlyTheFoldersKeepsTheListsOrder) {
  setClasses(2);
  EXPECT_THAT(labelsWith("c\nb\na\nd\n"), ElementsAre(1, 0));
  setClasses(3);
  expectError([&] { labelsWith("c\nb\na\nd\n"); }, "`-D classes=4`, or with `-D classes=2`");
}

TEST_F(ClassList, AHeadingDoesNotShiftLabelsInSilence) {
  write("set/synsets.txt", "Animals\na\nc\n");
  EXPECT_THAT(load("set", Evaluate).description, HasSubstr("where 0 is `Animals`"));

  addImages({"wordnet/n00000002/1.png"});
  write("wordnet/synsets.txt", "background\nn00000001\nn00000002\n");
  expectError([&] { load("wordnet"); }, "synsets.txt:1: `background` is not a synset");
  setClasses(3);
  EXPECT_THAT(load("wordnet").labels, ElementsAre(2));
}

TEST_F(ClassList, FaultsAreNamed) {
  expectError([&] { labelsWith("\n"); }, "lists no classes");
  expectError([&] { labelsWith("a\nb\n"); }, "val/c is not listed in");
  expectError([&] { labelsWith("a\nc\n\na\n"); }, "`a` twice, on lines 1 and 4");
  expectError([&] { labelsWith("a\0\0c"s); }, "not a text file");
  expectError([&] { labelsWith(std::string(1'000'001, '\n')); }, "the limit of 1000000 lines");
  fs::resize_file(root / "set/synsets.txt", (64U << 20) + 1);
  expectError([&] { load("set/val", Evaluate); }, "over the limit of 64 MiB");
}

} // namespace
} // namespace tb::runtime
