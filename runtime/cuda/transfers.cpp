#include "runtime/cuda/transfers.h"

#include <algorithm>
#include <cstring>

namespace tb::runtime::cuda {
namespace {

constexpr std::string_view kCopy = "a copy and the work before it";

} // namespace

void Transfers::write(CUdeviceptr destination, std::span<const std::byte> bytes) {
  if (bytes.empty() || deliverPrefetched(destination, bytes))
    return;
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const size_t count = std::min(kPieceBytes, bytes.size() - done);
    const Bounce& bounce = nextBounce();
    waiter_.forEvent(bounce.idle.get(), kCopy);
    std::memcpy(bounce.memory.get(), &bytes[done], count);
    driver().cuMemcpyHtoDAsync(destination + done, bounce.memory.get(), count, stream_);
    driver().cuEventRecord(bounce.idle.get(), stream_);
  }
}

void Transfers::read(CUdeviceptr source, std::span<std::byte> bytes, std::string_view what) {
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const size_t count = std::min(kPieceBytes, bytes.size() - done);
    const Bounce& bounce = nextBounce();
    driver().cuMemcpyDtoHAsync(bounce.memory.get(), source + done, count, stream_);
    waiter_.forStream(stream_, what);
    std::memcpy(&bytes[done], bounce.memory.get(), count);
  }
}

void Transfers::reserve(CUdeviceptr destination, size_t bytes) {
  if (bytes > 0)
    inboxes_.emplace(destination, Inbox{allocatePinned(bytes), allocateOnDevice(bytes)});
}

void Transfers::prefetch(CUdeviceptr destination, std::span<const std::byte> bytes) {
  const auto match = inboxes_.find(destination);
  if (bytes.empty() || match == inboxes_.end())
    return;
  Inbox& inbox = match->second;
  waiter_.forEvent(inbox.filled.get(), kCopy);
  driver().cuStreamWaitEvent(copyStream_.get(), inbox.emptied.get(), CU_EVENT_WAIT_DEFAULT);
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const size_t count = std::min(kPieceBytes, bytes.size() - done);
    std::byte* piece = inbox.onHost.get() + done;
    std::memcpy(piece, &bytes[done], count);
    driver().cuMemcpyHtoDAsync(inbox.onDevice.get() + done, piece, count, copyStream_.get());
  }
  driver().cuEventRecord(inbox.filled.get(), copyStream_.get());
  inbox.source = bytes;
}

bool Transfers::deliverPrefetched(CUdeviceptr destination, std::span<const std::byte> bytes) {
  const auto match = inboxes_.find(destination);
  if (match == inboxes_.end())
    return false;
  Inbox& inbox = match->second;
  const std::span<const std::byte> source = std::exchange(inbox.source, {});
  if (source.data() != bytes.data() || source.size() != bytes.size())
    return false;
  driver().cuStreamWaitEvent(stream_, inbox.filled.get(), CU_EVENT_WAIT_DEFAULT);
  driver().cuMemcpyDtoDAsync(destination, inbox.onDevice.get(), bytes.size(), stream_);
  driver().cuEventRecord(inbox.emptied.get(), stream_);
  return true;
}

} // namespace tb::runtime::cuda
