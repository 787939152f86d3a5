// The readers of files that hold many samples: CIFAR-10, IDX and safetensors.

#include "runtime/support/safetensors.h"
#include "test/unit/data/data_test.h"
#include "test/unit/data/sample_files.h"

#include <sys/stat.h>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using enum Purpose;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Cifar : public DataTest {
protected:
  Cifar() { setImageShape(32, 32, 3); }

  /// Red is 10, green 20 and blue 30, but for a red of 99 in the second pixel.
  static std::string record(char label) {
    std::string bytes =
        label + std::string(1024, 10) + std::string(1024, 20) + std::string(1024, 30);
    bytes[2] = 99;
    return bytes;
  }
};

TEST_F(Cifar, CountsComeFromTheFilesSizes) {
  write("cifar-10-batches-bin/data_batch_1.bin", record(3) + record(9));
  write("cifar-10-batches-bin/data_batch_2.bin", record(0));
  write("cifar-10-batches-bin/test_batch.bin", record(7));
  const Contents data = load("");
  EXPECT_THAT(data.labels, ElementsAre(3, 9, 0));
  EXPECT_EQ(data.names.back(), "cifar-10-batches-bin/data_batch_2.bin[0]");
  EXPECT_THAT(load("cifar-10-batches-bin", Validate).labels, ElementsAre(7));
  EXPECT_THAT(load("cifar-10-batches-bin/data_batch_2.bin", Evaluate).labels, ElementsAre(0));
}

TEST_F(Cifar, PlanesBecomePixels) {
  std::vector<int> pixels = load(write("data_batch_1.bin", record(0))).pixels();
  pixels.resize(6);
  EXPECT_THAT(pixels, ElementsAre(10, 20, 30, 99, 20, 30));
}

TEST_F(Cifar, FaultsAreNamed) {
  write("cifar-10-batches-py/data_batch_1", "");
  expectError([&] { load(""); }, "Python version: it is not a pickle");
  write("data_batch_1.bin", record(0).substr(1));
  expectError([&] { load(""); }, "data_batch_1.bin is truncated");
  write("data_batch_1.bin", record(0) + record(10));
  expectError([&] { load(""); }, "data_batch_1.bin[1] has the label 10");
  write("data_batch_1.bin", record(0));
  setImageShape(224, 224, 3);
  expectError([&] { load(""); }, "the image is 32x32, but the model takes 224x224");
}

TEST_F(Cifar, AFileHasALimit) {
  fs::resize_file(write("data_batch_1.bin", ""), record(0).size() * 1'000'001);
  expectError([&] { load(""); }, "over the limit of 1000000 records");
}

TEST_F(Cifar, TheFingerprintFollowsThePixelsButNotThePlace) {
  write("here/data_batch_1.bin", record(1));
  write("there/cifar-10-batches-bin/data_batch_1.bin", record(1));
  EXPECT_EQ(load("here").fingerprint, load("there").fingerprint);
  write("here/data_batch_1.bin", record(1).replace(2000, 1, "x"));
  EXPECT_NE(load("here").fingerprint, load("there").fingerprint);
}

TEST_F(Cifar, ABadLabelCanBeOneBadSample) {
  write("data_batch_1.bin", record(10) + record(9) + record(-1));
  EXPECT_THAT(faultsOf(""), ElementsAre(HasSubstr("[0] has the label 10"), "",
                                        HasSubstr("[2] has the label 255")));
}

class Idx : public DataTest {
protected:
  Idx() { setImageShape(2, 3, 1); }

  const std::string images = idxFile({2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  const std::string labels = idxFile({2}, {4, 9});
};

TEST_F(Idx, IsReadUnderEveryUsualNameGzippedOrNot) {
  write("plain/train-images-idx3-ubyte", images);
  write("plain/train-labels-idx1-ubyte", labels);
  write("gzipped/train-images-idx3-ubyte.gz", gzipped(images));
  write("gzipped/train-labels-idx1-ubyte.gz", gzipped(labels));
  write("dotted/train-images.idx3-ubyte", images);
  write("dotted/train-labels.idx1-ubyte", gzipped(labels));
  write("torchvision/raw/train-images-idx3-ubyte", images);
  write("torchvision/raw/train-images-idx3-ubyte.gz", gzipped(images));
  write("torchvision/raw/train-labels-idx1-ubyte.gz", labels);
  for (const char* folder : {"plain", "gzipped", "dotted", "torchvision"}) {
    const Contents data = load(folder);
    EXPECT_THAT(data.pixels(), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)) << folder;
    EXPECT_THAT(data.labels, ElementsAre(4, 9)) << folder;
    EXPECT_THAT(load(folder, Validate).labels, IsEmpty()) << folder;
  }
}

TEST_F(Idx, FaultyLabelsAreNamed) {
  write("t10k-images-idx3-ubyte", images);
  expectError([&] { load("", Evaluate); }, "no t10k-labels-idx1-ubyte beside it");
  EXPECT_EQ(load("", Predict).names.size(), 2U);

  std::string altered = gzipped(labels);
  altered[altered.size() - 8] ^= 1;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {images, "not an IDX file of labels"},
      {idxFile({1}, {4}), "has 1 labels, but"},
      {idxFile({2}, {4}), "is truncated"},
      {idxFile({2}, {4, 9, 9}), "more bytes than its shape [2] needs"},
      {idxFile({2}, {4, 25}), "`-D classes=26`"},
      {gzipped(labels).substr(0, 15), "is truncated"},
      {altered, "incorrect data check"},
  };
  for (const auto& [contents, message] : cases) {
    write("t10k-labels-idx1-ubyte", contents);
    expectError([&] { load("", Evaluate); }, message);
  }
}

TEST_F(Idx, SeveralDataSetsInOneFolderAreNotGuessedBetween) {
  write("digits-train-images-idx3-ubyte", images);
  write("digits-train-labels-idx1-ubyte", labels);
  write("letters-train-images-idx3-ubyte", images);
  expectError([&] { load(""); }, "several data sets");
  EXPECT_THAT(load("digits-train-images-idx3-ubyte").labels, ElementsAre(4, 9));
}

TEST_F(Idx, AHeaderOverTheLimitsIsRefusedUnread) {
  for (const std::string& header :
       {idxFile({100'000'001, 1, 1}, ""), idxFile({5, 65536, 65536}, "")})
    expectError([&] { load(write("train-images-idx3-ubyte.gz", gzipped(header))); },
                "over the limit of 100000000 samples and 16 GiB");
}

TEST_F(Idx, APipeIsNotWaitedFor) {
  ASSERT_EQ(::mkfifo((root / "train-images-idx3-ubyte").c_str(), 0600), 0);
  expectError([&] { load(""); }, "not a regular file");
}

TEST_F(Idx, TheFingerprintFollowsThePixelsButNotTheCompression) {
  write("train-labels-idx1-ubyte", labels);
  const uint64_t plain = load(write("train-images-idx3-ubyte", images)).fingerprint;
  EXPECT_EQ(load(write("train-images-idx3-ubyte.gz", gzipped(images))).fingerprint, plain);
  write("train-images-idx3-ubyte", images.substr(0, images.size() - 1) + 'x');
  EXPECT_NE(load("").fingerprint, plain);
}

TEST_F(Idx, ABadLabelCanBeOneBadSample) {
  write("train-images-idx3-ubyte", images);
  write("train-labels-idx1-ubyte", idxFile({2}, {10, 9}));
  EXPECT_THAT(faultsOf(""), ElementsAre(HasSubstr("[0] has the label 10"), ""));
}

class TensorFile : public DataTest {
protected:
  Contents loadWith(const std::vector<int64_t>& labels, const char* name = "labels",
                    Purpose purpose = Train) {
    const std::array<double, 2> images = {-3, 0.5};
    writeSafetensors(
        root / "data.safetensors",
        {{"images", {ElementType::F64, {2, 1, 1, 1}, std::as_bytes(std::span(images))}},
         {name, {ElementType::I64, {std::ssize(labels)}, std::as_bytes(std::span(labels))}}});
    return load("data.safetensors", purpose);
  }
};

TEST_F(TensorFile, SamplesAreConvertedButNotTransformed) {
  spec.stages.push_back({"normalize", {{"mean", {0.5}}, {"std", {2}}}});
  const Contents data = loadWith({9, 0});
  EXPECT_THAT(data.values, ElementsAre(-3, 0.5));
  EXPECT_THAT(data.labels, ElementsAre(9, 0));
  spec.inputs[1].isOptional = true;
  EXPECT_THAT(loadWith({9, 0}, "other", Predict).labels, ElementsAre(0, 0));
}

TEST_F(TensorFile, TheFingerprintFollowsTheValues) {
  EXPECT_EQ(loadWith({1, 2}).fingerprint, loadWith({1, 2}).fingerprint);
  EXPECT_NE(loadWith({1, 2}).fingerprint, loadWith({2, 1}).fingerprint);
}

TEST_F(TensorFile, ABadLabelCanBeOneBadSample) {
  for (const int64_t label : {int64_t{-1}, int64_t{10}, int64_t{1} << 32}) {
    expectError([&] { loadWith({9, label}); }, "[1]: `labels` holds");
    EXPECT_THAT(faultsOf("data.safetensors"), ElementsAre("", HasSubstr("[1]: `labels` holds")));
  }
}

TEST_F(TensorFile, FaultsAreNamed) {
  expectError([&] { loadWith({1, 2}, "label"); }, "did you mean `label`?");
  expectError([&] { loadWith({1, 2, 3}); }, "`labels` has 3 samples, but `images` has 2");
  expectError([&] { loadWith({1, -1}); }, "[1]: `labels` holds -1");
  expectError([&] { loadWith({12, 10}); }, "[0]: `labels` holds 12");
  setImageShape(1, 1, 3);
  expectError([&] { loadWith({1, 2}); },
              "is F64[2, 1, 1, 1], but the model takes F32[samples, 1, 1, 3]");
}

} // namespace
} // namespace tb::runtime
