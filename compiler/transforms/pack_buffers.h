#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tb {

/// Bytes that are in use from step `first` to step `last`, both included.
struct Buffer {
  int64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  int64_t offset = 0;
};

/// Sets the offsets so that buffers that are in use at the same step do not overlap, and returns
/// the bytes that they span. Each offset is a sum of sizes, so it is as aligned as they all are.
int64_t packBuffers(std::span<Buffer> buffers);

} // namespace tb
