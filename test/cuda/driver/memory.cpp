// The driver's allocations and copies.

#include "test/cuda/device/settings.h"
#include "test/cuda/device/stream.h"

#include <cstring>

using namespace tb::stand_in;

namespace {

constexpr int64_t kDefaultMemoryBytes = int64_t{80} << 30;

using Bytes = std::vector<std::byte>;

uint64_t totalBytes() { return setting("MEMORY", kDefaultMemoryBytes); }

uint64_t freeBytes(const Context& context) {
  return totalBytes() - std::min(totalBytes(), context.memory.usedBytes());
}

Bytes snapshot(Range host) {
  const auto* begin = reinterpret_cast<const std::byte*>(host.begin);
  return Bytes(begin, begin + host.bytes);
}

bool isPinned(Range host, Stream& stream) {
  require(host.begin != 0 && !DeviceMemory::isDeviceAddress(host.begin),
          "the host's side of the copy is not host memory");
  if (stream.context->pinned.find(host))
    return true;
  if (stream.capture)
    forbidCapture("a copy with pageable memory", &stream);
  return false;
}

/// For a graph, which can outlive the memory that it was captured with.
PinnedMemory::Allocation& stillPinned(Range host, Context& context) {
  PinnedMemory::Allocation* allocation = context.pinned.find(host);
  require(allocation != nullptr, "its pinned memory has been freed");
  return *allocation;
}

void writeDevice(Context& context, Range device, const Bytes& bytes, Effects& effects) {
  std::memcpy(context.memory.resolve(device), bytes.data(), device.bytes);
  effects.writes.push_back(device);
}

/// The source is read when the copy runs, so the host must leave it alone until then.
Work copyFromPinned(Range device, Range host, Context& context) {
  auto prepare = [=, &context]() -> Action {
    uint64_t received = stillPinned(host, context).copiesReceived;
    report().pinnedBytesToDevice += host.bytes;
    return [=, &context, queued = snapshot(host)](Effects& effects) {
      bool onlyHostWrote = stillPinned(host, context).copiesReceived == received;
      Bytes current = snapshot(host);
      if (onlyHostWrote && current != queued)
        breach(CUDA_ERROR_LAUNCH_FAILED, "its pinned source changed before the copy ran");
      writeDevice(context, device, current, effects);
      effects.reads.push_back(host);
      return true;
    };
  };
  return {"a copy to the device", WorkKind::Copy, prepare};
}

/// The source is staged before the call returns, but reaches the device later.
Work copyFromPageable(Range device, Range host, Context& context) {
  report().pageableBytesToDevice += host.bytes;
  auto staged = std::make_shared<const Bytes>(snapshot(host));
  return plainWork("a copy to the device", WorkKind::Copy, [=, &context](Effects& effects) {
    writeDevice(context, device, *staged, effects);
  });
}

Work copyToHost(Range host, Range device, bool pinned, Context& context) {
  return plainWork("a copy to the host", WorkKind::Copy, [=, &context](Effects& effects) {
    if (pinned) {
      ++stillPinned(host, context).copiesReceived;
      effects.writes.push_back(host);
    }
    std::memcpy(reinterpret_cast<void*>(host.begin), context.memory.resolve(device), host.bytes);
    effects.reads.push_back(device);
  });
}

/// An entry point that queues work on `device`, unless that is empty.
CUresult queueCopy(const char* function, Range device, CUstream handle,
                   const std::function<void(Stream&, Context&)>& queue) {
  return driverCall(function, [&] {
    std::shared_ptr<Stream> stream = usableStream(handle);
    if (device.bytes == 0)
      return;
    stream->context->memory.check(device);
    queue(*stream, *stream->context);
  });
}

} // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return driverCall(__func__, [&] {
    *free = freeBytes(*healthyContext());
    *total = totalBytes();
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Context> context = healthyContext();
    forbidCapture("allocation");
    require(bytes > 0, "an allocation cannot be empty");
    if (bytes > freeBytes(*context))
      throw Refusal(CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    *address = context->memory.allocate(bytes);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return driverCall(__func__, [&] {
    if (address != 0)
      freeWhenIdle([&](Context& context) { context.memory.free(address); });
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Context> context = healthyContext();
    forbidCapture("allocation");
    require((flags & CU_MEMHOSTALLOC_DEVICEMAP) == 0, "mapped host memory is not modelled");
    *pointer = bytes > 0 ? context->pinned.allocate(bytes) : nullptr;
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return driverCall(__func__, [&] {
    if (pointer)
      freeWhenIdle([&](Context& context) { context.pinned.free(pointer); });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream handle) {
  Range device{address, bytes};
  return queueCopy(__func__, device, handle, [&](Stream& stream, Context& context) {
    stream.submit(plainWork("a memset", WorkKind::Copy, [=, &context](Effects& effects) {
      std::memset(context.memory.resolve(device), value, device.bytes);
      effects.writes.push_back(device);
    }));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream handle) {
  Range device{to, bytes};
  Range host{addressOf(from), bytes};
  return queueCopy(__func__, device, handle, [&](Stream& stream, Context& context) {
    stream.submit(isPinned(host, stream) ? copyFromPinned(device, host, context)
                                         : copyFromPageable(device, host, context));
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream handle) {
  Range host{addressOf(to), bytes};
  Range device{from, bytes};
  return queueCopy(__func__, device, handle, [&](Stream& stream, Context& context) {
    bool pinned = isPinned(host, stream);
    stream.submit(copyToHost(host, device, pinned, context));
    // A copy to pageable memory is complete when the call returns.
    if (!pinned) {
      context.timeline.wait(stream.queued.clock);
      context.timeline.throwFault();
    }
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  Range target{to, bytes};
  Range source{from, bytes};
  return queueCopy(__func__, target, handle, [&](Stream& stream, Context& context) {
    context.memory.check(source);
    require(!source.overlaps(target), "the source and the destination overlap");
    stream.submit(
        plainWork("a copy on the device", WorkKind::Copy, [=, &context](Effects& effects) {
          std::memcpy(context.memory.resolve(target), context.memory.resolve(source), source.bytes);
          effects.reads.push_back(source);
          effects.writes.push_back(target);
        }));
  });
}
