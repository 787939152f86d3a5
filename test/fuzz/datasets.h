#pragma once

#include "runtime/data/batch.h"
#include "runtime/data/dataset.h"

namespace tb::fuzz {

/// Opens the data at `path` and reads its first samples: as a run that skips bad samples does,
/// which gets further into a damaged file, and then as one that does not.
inline void readAll(const std::filesystem::path& path, const runtime::DataSpec& spec) {
  constexpr int64_t kSamples = 4;
  const auto dataset =
      openDataset(path, indexDataset(path, spec, {.allowsBadSamples = true}), spec);
  dataset->fingerprint();
  runtime::Batch batch(spec);
  for (int64_t sample = 0; sample < std::min(dataset->size(), kSamples); ++sample)
    dataset->read(sample, {static_cast<uint64_t>(sample)}, batch.sampleAt(0));
  indexDataset(path, spec);
}

} // namespace tb::fuzz
