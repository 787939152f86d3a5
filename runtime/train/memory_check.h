#pragma once

#include "runtime/artifact/artifact.h"

#include <cstdint>
#include <span>

namespace tb::runtime {

/// What one rank is about to allocate, in bytes.
struct MemoryNeed {
  /// The part that is the same for any batch size.
  uint64_t fixed = 0;
  /// The part that grows with the batch.
  uint64_t scaling = 0;
  /// How much of `scaling` may turn out not to shrink with the batch after all.
  uint64_t doubtful = 0;

  uint64_t total() const { return fixed + scaling; }

  MemoryNeed& operator+=(const MemoryNeed& other) {
    fixed += other.fixed;
    scaling += other.scaling;
    doubtful += other.doubtful;
    return *this;
  }
};

/// Code, stacks, MPI and small allocations.
inline constexpr uint64_t kProcessBytes = uint64_t{32} << 20;

/// The arena and scratch of a CPU target, and the process around them.
MemoryNeed deviceMemoryNeed(const Artifact& artifact, const schema::Target& target, int threads);

/// Throws if the ranks of a host, compiled for `batch`, need more than is `available`. The message
/// names a batch that fits.
void checkMemory(std::span<const MemoryNeed> hostRanks, uint64_t available, int64_t batch);

/// What a rank needs on its GPU, of which `prefetchBytes` hold the next batch.
MemoryNeed gpuMemoryNeed(const Artifact& artifact, const schema::Target& target,
                         uint64_t prefetchBytes);

/// Throws if a GPU has less `available` than its `ranks` need. The message names the largest parts
/// and a batch that fits.
void checkGpuMemory(const Artifact& artifact, const schema::Target& target, const MemoryNeed& need,
                    int ranks, uint64_t available, std::string_view gpu);

} // namespace tb::runtime
