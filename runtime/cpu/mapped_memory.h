#pragma once

#include <cstddef>

namespace tb::runtime {

class ThreadPool;

/// Zeroed, page-aligned memory, on huge pages where the system offers them.
class MappedMemory {
public:
  /// Touches every page, so that a lack of memory shows now and the first step is not slow.
  MappedMemory(size_t bytes, ThreadPool& pool);
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory();

  std::byte* data() const { return data_; }

private:
  size_t mappedBytes_;
  void* mapping_;
  std::byte* data_;
};

} // namespace tb::runtime
