#pragma once

#include "test/cuda/device/work.h"

#include <cstddef>
#include <map>
#include <memory>

namespace tb::stand_in {

constexpr uint64_t kPageBytes = 4096;

/// A NaN in every floating-point type.
constexpr int kGarbageByte = 0xff;

struct Unmap {
  size_t bytes;
  void operator()(std::byte* pages) const;
};
using Pages = std::unique_ptr<std::byte, Unmap>;

/// Zeroed memory that costs nothing until it is touched.
Pages mapPages(size_t bytes);

/// A GPU's memory. Its addresses are not mapped on the host, and are never reused.
class DeviceMemory {
public:
  static bool isDeviceAddress(Address address);

  Address allocate(uint64_t bytes);
  void free(Address address);
  uint64_t usedBytes() const { return usedBytes_; }

  /// It is a breach unless the range lies inside one allocation.
  void check(Range range) { find(range); }

  /// Checks the range, and returns where the host keeps its contents.
  std::byte* resolve(Range range);

  /// Fills the range with garbage.
  void spoil(Range range);

private:
  struct Allocation {
    Range range;
    Pages contents;
    /// A page gets its garbage when it is first used, so large workspaces stay cheap.
    std::vector<uint8_t> pageIsFilled;
  };

  Allocation& find(Range range);

  std::map<Address, Allocation> allocations_;
  Allocation* latest_ = nullptr;
  uint64_t usedBytes_ = 0;
};

/// Page-locked host memory.
class PinnedMemory {
public:
  struct Allocation {
    Pages contents;
    /// Tells a copy's changes to the contents from the host's.
    uint64_t copiesReceived = 0;
  };

  void* allocate(uint64_t bytes);
  void free(const void* pointer);

  /// The allocation that holds the range, or null if the range is pageable.
  Allocation* find(Range range);

private:
  std::map<Address, Allocation> allocations_;
};

} // namespace tb::stand_in
