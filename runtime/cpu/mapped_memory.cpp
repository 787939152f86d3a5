#include "runtime/cpu/mapped_memory.h"

#include "runtime/cpu/thread_pool.h"
#include "runtime/support/error.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

namespace tb::runtime {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

} // namespace

MappedMemory::MappedMemory(size_t bytes, ThreadPool& pool)
    : mappedBytes_(bytes + kHugePageBytes),
      mapping_(
          mmap(nullptr, mappedBytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapping_ == MAP_FAILED)
    throw Error("cannot reserve {} bytes of memory: {}", bytes,
                std::generic_category().message(errno));
  void* aligned = mapping_;
  size_t space = mappedBytes_;
  data_ = static_cast<std::byte*>(std::align(kHugePageBytes, bytes, aligned, space));
  // Only a hint: where it is refused, small pages serve.
  madvise(data_, bytes, MADV_HUGEPAGE);

  const auto hugePages = static_cast<int64_t>((bytes + kHugePageBytes - 1) / kHugePageBytes);
  pool.parallelFor(hugePages, [&](int64_t page, int /*thread*/) {
    const size_t begin = page * kHugePageBytes;
    for (size_t at = begin; at < std::min(begin + kHugePageBytes, bytes); at += kPageBytes)
      data_[at] = std::byte{0};
  });
}

MappedMemory::~MappedMemory() { munmap(mapping_, mappedBytes_); }

} // namespace tb::runtime
