#pragma once

#include "test/cuda/device/memory.h"

#include <array>
#include <bit>
#include <unordered_map>

namespace tb::stand_in {

/// A thread's access. Epochs count from 1, and a new one starts with each block and each barrier.
struct Visit {
  static constexpr uint32_t kSeveralThreads = ~0U;

  uint32_t epoch = 0;
  uint32_t thread = 0;
};

/// What one launch has done to some bytes.
struct Cell {
  Visit read;
  Visit write;
  /// The tag of the first parameter that reached them, and of another that promised not to.
  uint16_t parameter = 0;
  uint16_t alias = 0;
};

/// A cell for every byte. Bytes share a cell until an access tells them apart, so a page that sees
/// only 16-byte accesses has a sixteenth of the cells.
class Shadow {
public:
  template <typename Function>
  void forEachCell(Range range, const Function& function) {
    for (Address at = range.begin; at < range.end();) {
      uint64_t offset = at % kPageBytes;
      uint64_t bytes = std::min(kPageBytes - offset, range.end() - at);
      Page& page = pageAt(at / kPageBytes);
      if (int shift = std::countr_zero(offset | bytes); shift < page.shift)
        page.refine(shift);
      for (uint64_t cell = offset >> page.shift; cell < (offset + bytes) >> page.shift; ++cell)
        function(page.cells[cell]);
      at += bytes;
    }
  }

  /// Adds the bytes that were read, and those that were written.
  void collect(Effects& effects) const;

private:
  struct Page {
    /// A cell stands for 2^shift bytes.
    int shift = 4;
    std::vector<Cell> cells = std::vector<Cell>(kPageBytes >> shift);

    void refine(int finerShift);
  };

  Page& pageAt(uint64_t number) {
    auto& [cachedNumber, page] = recent_[number % recent_.size()];
    if (cachedNumber != number) {
      cachedNumber = number;
      page = &pages_[number];
    }
    return *page;
  }

  std::unordered_map<uint64_t, Page> pages_;
  /// Page 0 is never used. The size is prime because tensors are often a power of two apart.
  std::array<std::pair<uint64_t, Page*>, 251> recent_ = {};
};

} // namespace tb::stand_in
