// The readers of files that hold many samples: CIFAR-10, IDX and safetensors.

#include "runtime/support/safetensors.h"
#include "test/unit/data/data_test.h"

#include <zlib.h>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using enum Purpose;
using testing::ElementsAre;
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
  write("cifar-10-batches-py/batches.meta", "");
  expectError([&] { load(""); }, "the Python version");
  write("data_batch_1.bin", record(0).substr(1));
  expectError([&] { load(""); }, "data_batch_1.bin is truncated");
  write("data_batch_1.bin", record(0) + record(10));
  expectError([&] { load(""); }, "data_batch_1.bin[1] has the label 10");
  write("data_batch_1.bin", record(0));
  setImageShape(224, 224, 3);
  expectError([&] { load(""); }, "the image is 32x32, but the model takes 224x224");
}

class Idx : public DataTest {
protected:
  Idx() { setImageShape(2, 3, 1); }

  static std::string idx(std::initializer_list<char> shape, const std::string& elements) {
    std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
    for (const char size : shape)
      bytes += {0, 0, 0, size};
    return bytes + elements;
  }

  std::string gzipped(std::string_view contents) const {
    const fs::path path = root.parent_path() / "gzipped";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return contentsOf(path);
  }

  const std::string images = idx({2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  const std::string labels = idx({2}, {4, 9});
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
      {idx({1}, {4}), "has 1 labels, but"},
      {idx({2}, {4}), "is truncated"},
      {idx({2}, {4, 9, 9}), "more bytes than its shape [2] needs"},
      {idx({2}, {4, 25}), "`-D classes=26`"},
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
