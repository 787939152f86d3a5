// Finds the images and masks of DAGM 2007, or of data that is laid out alike:
//
//   Class1/train_list.csv               optional
//   Class1/Train/0595.PNG
//   Class1/Train/Label/0595_label.PNG   for a defective image only
//
// Letter case does not count in any name.

#pragma once

#include "runtime/data/dataset.h"

namespace tb::runtime {

/// Paths from the split's folder.
struct MaskedImage {
  std::string image;
  /// Empty for a clean image.
  std::string mask;
};

struct MaskedImages {
  std::vector<MaskedImage> samples;
  /// Clauses for the log, so that no image is left out in silence.
  std::string notes;
};

/// What stays of an image's name when it is saved again: no folder, extension or upper case.
std::string imageKey(std::string_view path);

/// The folder of the class `number` at or below `path`, or for 0 of the first class there. Gives
/// `path` itself if that holds no classes.
std::filesystem::path findDagmClass(const std::filesystem::path& path, int64_t number);

/// The images in `split` or, where a list lies beside it, those that the list names. They
/// are in the order of their keys.
MaskedImages listMaskedImages(const std::filesystem::path& split, const IndexOptions& options);

/// The images in `folder` and below it, other than masks, and all as if they were clean.
MaskedImages listWithoutMasks(const std::filesystem::path& folder, const IndexOptions& options);

} // namespace tb::runtime
