// What the readers of labelled images share. Each finds the labels, and says how to get an image.

#pragma once

#include "runtime/data/image_pipeline.h"
#include "runtime/data/reader.h"
#include "runtime/support/digest.h"

namespace tb::runtime {

/// Whether the program's source is `images`.
bool readsImages(const DataSpec& spec);

/// Whether the data must have labels. Where it need not, every label is 0.
bool needsLabels(const DataSpec& spec);

/// The number of classes that the model can tell apart.
int64_t classLimit(const DataSpec& spec);

/// Throws if the data at `path`, which has so many classes, has too many for the model.
void checkClassCount(int64_t classes, const std::filesystem::path& path, const DataSpec& spec);

/// Starts an index with what ImageDataset reads. There is a label for every sample.
void writeImageIndex(const std::string& description, const std::vector<int32_t>& labels,
                     IndexWriter& index);

class ImageDataset : public Dataset {
public:
  int64_t size() const final { return std::ssize(labels_); }
  std::string description() const final { return description_; }

  uint64_t fingerprint() const final;

  void read(int64_t sample, Random random,
            std::span<const std::span<std::byte>> inputs) const final;

  /// For data whose images all have one size: throws now if the transforms do not suit that size.
  void checkTransformsSuit(const DataSpec& spec) const;

protected:
  ImageDataset(IndexReader& index, const DataSpec& spec);

private:
  /// `read` adds the name of the sample to any error.
  virtual LazyImage load(int64_t sample, int channels) const = 0;

  /// Throws if anything but the image is wrong with the sample.
  virtual void checkRecord(int64_t sample) const {}

  /// Adds what, beside the labels, tells these images from others.
  virtual void identify(Digest& digest) const = 0;

  void readImage(int64_t sample, Random random, std::span<std::byte> image) const;

  std::string description_;
  std::vector<int32_t> labels_;
  ImagePipeline pipeline_;
  ElementType labelType_;
  int64_t classLimit_;
};

} // namespace tb::runtime
