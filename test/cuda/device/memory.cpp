#include "test/cuda/device/memory.h"

#include "test/cuda/device/call.h"

#include <sys/mman.h>

#include <cstring>

namespace tb::stand_in {
namespace {

/// Linux places nothing between these by itself.
constexpr Address kFirstAddress = 0x2000'0000'0000;
constexpr Address kLastAddress = 0x5000'0000'0000;

/// Keeps an overrun of one allocation from landing in the next.
constexpr uint64_t kGapBytes = 1 << 24;

uint64_t pagesFor(uint64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes; }

bool contains(Range outer, Range inner) {
  return inner.begin >= outer.begin && inner.begin <= outer.end() &&
         inner.bytes <= outer.end() - inner.begin;
}

} // namespace

void Unmap::operator()(std::byte* pages) const { munmap(pages, bytes); }

Pages mapPages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    throw Refusal(CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  return Pages(static_cast<std::byte*>(pages), Unmap{bytes});
}

bool DeviceMemory::isDeviceAddress(Address address) {
  return address >= kFirstAddress && address < kLastAddress;
}

Address DeviceMemory::allocate(uint64_t bytes) {
  static Address next = kFirstAddress;
  Address address = next;
  allocations_.emplace(
      address,
      Allocation{{address, bytes}, mapPages(bytes), std::vector<uint8_t>(pagesFor(bytes))});
  next += pagesFor(bytes) * kPageBytes + kGapBytes;
  usedBytes_ += bytes;
  return address;
}

void DeviceMemory::free(Address address) {
  auto found = allocations_.find(address);
  require(found != allocations_.end(), "the address is not that of a live allocation");
  usedBytes_ -= found->second.range.bytes;
  allocations_.erase(found);
  latest_ = nullptr;
}

DeviceMemory::Allocation& DeviceMemory::find(Range range) {
  if (latest_ && contains(latest_->range, range))
    return *latest_;
  auto above = allocations_.upper_bound(range.begin + kGapBytes / 2);
  if (above != allocations_.begin()) {
    Allocation& nearest = std::prev(above)->second;
    if (contains(nearest.range, range))
      return *(latest_ = &nearest);
    if (range.begin < nearest.range.end() + kGapBytes / 2)
      breach(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", range.bytes, " bytes at offset ",
             static_cast<int64_t>(range.begin - nearest.range.begin), " of an allocation of ",
             nearest.range.bytes);
  }
  breach(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: address 0x", std::hex, range.begin,
         " is in no live allocation of this device");
}

std::byte* DeviceMemory::resolve(Range range) {
  Allocation& allocation = find(range);
  uint64_t offset = range.begin - allocation.range.begin;
  for (uint64_t page = offset / kPageBytes; page < pagesFor(offset + range.bytes); ++page) {
    if (!allocation.pageIsFilled[page]) {
      std::memset(allocation.contents.get() + page * kPageBytes, kGarbageByte, kPageBytes);
      allocation.pageIsFilled[page] = true;
    }
  }
  return allocation.contents.get() + offset;
}

void DeviceMemory::spoil(Range range) {
  Allocation& allocation = find(range);
  for (Address at = range.begin; at < range.end();) {
    uint64_t bytes = std::min(kPageBytes - at % kPageBytes, range.end() - at);
    if (bytes == kPageBytes)
      allocation.pageIsFilled[(at - allocation.range.begin) / kPageBytes] = false;
    else
      std::memset(resolve({at, bytes}), kGarbageByte, bytes);
    at += bytes;
  }
}

void* PinnedMemory::allocate(uint64_t bytes) {
  Pages contents = mapPages(bytes);
  void* pointer = std::memset(contents.get(), kGarbageByte, bytes);
  allocations_.emplace(addressOf(pointer), Allocation{std::move(contents)});
  return pointer;
}

void PinnedMemory::free(const void* pointer) {
  require(allocations_.erase(addressOf(pointer)) == 1,
          "the address is not that of a live pinned allocation");
}

PinnedMemory::Allocation* PinnedMemory::find(Range range) {
  auto above = allocations_.upper_bound(range.begin);
  if (above == allocations_.begin())
    return nullptr;
  auto& [begin, allocation] = *std::prev(above);
  Range whole{begin, allocation.contents.get_deleter().bytes};
  if (!whole.overlaps(range))
    return nullptr;
  require(contains(whole, range), "out of bounds: ", range.bytes, " bytes at offset ",
          range.begin - begin, " of a pinned allocation of ", whole.bytes);
  return &allocation;
}

} // namespace tb::stand_in
