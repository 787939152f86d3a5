#pragma once

#include "runtime/cuda/driver.h"

#include <cstddef>
#include <exception>
#include <functional>
#include <utility>

namespace tb::runtime::cuda {

/// A handle, and the call that releases it. That call's status is dropped, since nothing could be
/// done about it.
///
/// Nothing is released while an exception unwinds the stack. Most such calls wait for the GPU, and
/// if that is stuck the failure would never be reported.
template <typename Handle>
class Owned {
public:
  Owned(Handle handle, std::function<void(Handle)> release)
      : handle_(handle), release_(std::move(release)) {}
  Owned(Owned&& other) noexcept
      : handle_(other.handle_), release_(std::exchange(other.release_, nullptr)) {}
  Owned& operator=(Owned&&) = delete;

  ~Owned() {
    if (release_ && std::uncaught_exceptions() == 0)
      release_(handle_);
  }

  Handle get() const { return handle_; }

private:
  Handle handle_;
  std::function<void(Handle)> release_;
};

using Stream = Owned<CUstream>;
using Event = Owned<CUevent>;
using DeviceMemory = Owned<CUdeviceptr>;
using PinnedMemory = Owned<std::byte*>;
using Graph = Owned<CUgraphExec>;

enum class Priority : uint8_t { Normal, Highest };

/// It does not synchronise with the legacy stream.
Stream createStream(Priority priority = Priority::Normal);

/// Waits for a stream's work before what that uses is released, unless an exception is unwinding.
void drain(const Stream& stream);

Event createEvent();
Event createTimingEvent();

/// Both events must have completed.
double secondsBetween(const Event& start, const Event& end);

/// Makes the work that `stream` is given from now on wait for what `other` has been given so far.
void follow(CUstream stream, CUstream other, const Event& event);

DeviceMemory allocateOnDevice(size_t bytes);
PinnedMemory allocatePinned(size_t bytes);

/// Records the work that `enqueue` gives to `stream`, without running it.
Graph capture(CUstream stream, const std::function<void()>& enqueue);

/// The libraries take the driver's addresses as pointers.
inline void* asPointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace tb::runtime::cuda
