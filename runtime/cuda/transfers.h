#pragma once

#include "runtime/cuda/resources.h"
#include "runtime/cuda/waiter.h"

#include <array>
#include <map>
#include <span>

namespace tb::runtime::cuda {

/// Copies between the host and the GPU, in order with the work of one stream. They all pass through
/// pinned memory, since a copy of any other memory may block.
class Transfers {
public:
  Transfers(CUstream stream, const Waiter& waiter) : stream_(stream), waiter_(waiter) {}
  ~Transfers() { drain(copyStream_); }

  /// Returns once `bytes` may change, which can be before they have arrived.
  void write(CUdeviceptr destination, std::span<const std::byte> bytes);

  /// `what` is the work that the stream has yet to finish.
  void read(CUdeviceptr source, std::span<std::byte> bytes, std::string_view what);

  /// Sets memory aside for `prefetch` to `destination`.
  void reserve(CUdeviceptr destination, size_t bytes);
  bool prefetches() const { return !inboxes_.empty(); }

  /// Starts to copy `bytes` to a second buffer on the GPU, beside the stream's work. A `write` of
  /// them then only copies within the GPU.
  void prefetch(CUdeviceptr destination, std::span<const std::byte> bytes);

private:
  /// Large enough for full speed, and small enough that the host's copy of one piece hides the
  /// transfer of the piece before.
  static constexpr size_t kPieceBytes = size_t{4} << 20;

  struct Bounce {
    PinnedMemory memory = allocatePinned(kPieceBytes);
    Event idle = createEvent();
  };

  struct Inbox {
    PinnedMemory onHost;
    DeviceMemory onDevice;
    Event filled = createEvent();
    Event emptied = createEvent();
    /// Where its contents came from, until the next write.
    std::span<const std::byte> source;
  };

  bool deliverPrefetched(CUdeviceptr destination, std::span<const std::byte> bytes);
  Bounce& nextBounce() { return bounces_[turn_++ % bounces_.size()]; }

  CUstream stream_;
  const Waiter& waiter_;
  Stream copyStream_ = createStream();
  /// Enough that the few small writes before a step do not wait for one another.
  std::array<Bounce, 4> bounces_;
  size_t turn_ = 0;
  std::map<CUdeviceptr, Inbox> inboxes_;
};

} // namespace tb::runtime::cuda
