#include "runtime/cuda/resources.h"

#include <algorithm>

namespace tb::runtime::cuda {
namespace {

Event createEventWith(unsigned flags) {
  CUevent event = nullptr;
  driver().cuEventCreate(&event, flags);
  return {event, driver().cuEventDestroy.unchecked};
}

} // namespace

Stream createStream(Priority priority) {
  int lowest = 0;
  int highest = 0;
  driver().cuCtxGetStreamPriorityRange(&lowest, &highest);
  CUstream stream = nullptr;
  driver().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING,
                                      priority == Priority::Highest ? highest : lowest);
  return {stream, driver().cuStreamDestroy.unchecked};
}

void drain(const Stream& stream) {
  if (std::uncaught_exceptions() == 0)
    driver().cuStreamSynchronize.unchecked(stream.get());
}

Event createEvent() { return createEventWith(CU_EVENT_DISABLE_TIMING); }

Event createTimingEvent() { return createEventWith(CU_EVENT_DEFAULT); }

double secondsBetween(const Event& start, const Event& end) {
  float milliseconds = 0;
  driver().cuEventElapsedTime(&milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

void follow(CUstream stream, CUstream other, const Event& event) {
  driver().cuEventRecord(event.get(), other);
  driver().cuStreamWaitEvent(stream, event.get(), CU_EVENT_WAIT_DEFAULT);
}

// The driver refuses to allocate nothing.

DeviceMemory allocateOnDevice(size_t bytes) {
  CUdeviceptr address = 0;
  driver().cuMemAlloc(&address, std::max<size_t>(bytes, 1));
  return {address, driver().cuMemFree.unchecked};
}

PinnedMemory allocatePinned(size_t bytes) {
  void* address = nullptr;
  driver().cuMemHostAlloc(&address, std::max<size_t>(bytes, 1), /*Flags=*/0);
  return {static_cast<std::byte*>(address), driver().cuMemFreeHost.unchecked};
}

Graph capture(CUstream stream, const std::function<void()>& enqueue) {
  // NCCL's own threads must stay free to call the driver.
  driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CUgraph recording = nullptr;
  try {
    enqueue();
  } catch (...) {
    driver().cuStreamEndCapture.unchecked(stream, &recording);
    throw;
  }
  driver().cuStreamEndCapture(stream, &recording);
  const Owned<CUgraph> owned(recording, driver().cuGraphDestroy.unchecked);
  // Without the flag, the sums would lose the priority of their stream.
  CUgraphExec graph = nullptr;
  driver().cuGraphInstantiateWithFlags(&graph, recording,
                                       CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  return {graph, driver().cuGraphExecDestroy.unchecked};
}

} // namespace tb::runtime::cuda
