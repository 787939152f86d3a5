// Places the largest buffer first, and each in the tightest gap that holds it.
//
// Each buffer scans those placed before it. That is quadratic, as the overlaps themselves are when
// a backward pass keeps every activation, but the scan is a few instructions a pair.

#include "compiler/transforms/pack_buffers.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace tb {
namespace {

/// `placed` is sorted by offset.
int64_t bestOffset(const Buffer& buffer, std::span<const Buffer> placed) {
  std::optional<int64_t> best;
  int64_t bestGap = std::numeric_limits<int64_t>::max();
  int64_t end = 0;
  for (const Buffer& other : placed) {
    if (other.last < buffer.first || buffer.last < other.first)
      continue;
    if (int64_t gap = other.offset - end; gap >= buffer.bytes && gap < bestGap) {
      best = end;
      bestGap = gap;
    }
    end = std::max(end, other.offset + other.bytes);
  }
  return best.value_or(end);
}

} // namespace

int64_t packBuffers(std::span<Buffer> buffers) {
  std::vector<Buffer*> bySize;
  for (Buffer& buffer : buffers)
    bySize.push_back(&buffer);
  std::ranges::sort(bySize, {}, [](Buffer* buffer) { return std::pair(-buffer->bytes, buffer); });

  std::vector<Buffer> placed;
  int64_t total = 0;
  for (Buffer* buffer : bySize) {
    buffer->offset = bestOffset(*buffer, placed);
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &Buffer::offset), *buffer);
    total = std::max(total, buffer->offset + buffer->bytes);
  }
  return total;
}

} // namespace tb
