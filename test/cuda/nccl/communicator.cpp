#include "test/cuda/nccl/communicator.h"

#include "test/cuda/device/settings.h"

#include <chrono>
#include <cstring>
#include <thread>

namespace tb::stand_in {
namespace {

constexpr std::chrono::milliseconds kServingPeriod(10);

template <typename T>
void addElements(std::byte* sums, const std::byte* values, uint64_t count) {
  for (uint64_t index = 0; index < count; ++index)
    reinterpret_cast<T*>(sums)[index] += reinterpret_cast<const T*>(values)[index];
}

struct ElementType {
  uint64_t bytes;
  void (*add)(std::byte* sums, const std::byte* values, uint64_t count);
};

ElementType elementType(ncclDataType_t type) {
  switch (type) {
  case ncclUint8:
    return {1, addElements<uint8_t>};
  case ncclFloat16:
    return {2, addElements<_Float16>};
  case ncclFloat32:
    return {4, addElements<float>};
  case ncclFloat64:
    return {8, addElements<double>};
  case ncclInt32:
    return {4, addElements<uint32_t>};
  case ncclInt64:
    return {8, addElements<uint64_t>};
  default:
    breach(CUDA_ERROR_INVALID_VALUE, "only u8, f16, f32, f64, i32 and i64 are modelled");
  }
}

Range rangeAt(Address address, const Signature& signature) {
  return {address, signature.count * elementType(signature.type).bytes};
}

Range receivedRange(const Collective& operation, int ranks) {
  Range one = rangeAt(operation.receive, operation.signature);
  return {one.begin, operation.signature.gathers ? ranks * one.bytes : one.bytes};
}

std::string describe(const Signature& signature) {
  return text(signature.count, " elements of type ", signature.type,
              signature.gathers ? " to gather" : "", signature.isCaptured ? " in a graph" : "");
}

} // namespace

std::shared_ptr<Communicator> Communicator::join(const ncclUniqueId& id, int ranks, int rank) {
  auto communicator = std::make_shared<Communicator>(id, ranks, rank);
  if (ranks > 1)
    std::thread(&Communicator::serveWaitingPeers, communicator).detach();
  return communicator;
}

Communicator::Communicator(const ncclUniqueId& id, int ranks, int rank)
    : ranks_(ranks), rank_(rank), exchange_(id, ranks, rank, context->gpu) {}

// A real GPU runs a queued collective while its host is busy elsewhere, perhaps waiting in MPI for
// the very rank that needs it. So this one thing does not wait for the host.
void Communicator::serveWaitingPeers() {
  while (true) {
    std::this_thread::sleep_for(kServingPeriod);
    std::scoped_lock lock(stateLock());
    if (isClosed_)
      return;
    for (int peer = 0; peer < ranks_; ++peer)
      if (exchange_.member(peer).posted > exchange_.member(rank_).posted)
        context->timeline.advanceCollective();
  }
}

void Communicator::submit(Collective operation, Stream& stream) {
  Range send = rangeAt(operation.send, operation.signature);
  Range receive = receivedRange(operation, ranks_);
  if (send.bytes == 0)
    return;
  require(send.bytes <= Exchange::kBufferBytes, "a collective this large is not modelled");
  Address inPlace = receive.begin + (operation.signature.gathers ? rank_ * send.bytes : 0);
  require(send.begin == inPlace || !send.overlaps(receive), "the buffers partly overlap");
  for (Range range : {send, receive}) {
    context->memory.check(range);
    require(range.begin % elementType(operation.signature.type).bytes == 0, "misaligned: a buffer");
  }
  if (stream.capture && !isWarm_)
    breakCapture(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "a collective is captured with no warm-up run");
  isWarm_ = true;
  operation.signature.isCaptured = stream.capture != nullptr;

  auto prepare = [self = shared_from_this(), operation, token = graphToken_]() -> Action {
    return [self, operation, isPosted = false](Effects& effects) mutable {
      return self->advance(operation, isPosted, effects);
    };
  };
  stream.submit({operation.signature.gathers ? "an allgather" : "an allreduce",
                 WorkKind::Collective, prepare});
}

bool Communicator::advance(const Collective& operation, bool& isPosted, Effects& effects) {
  const Signature& signature = operation.signature;
  Range send = rangeAt(operation.send, signature);
  Range receive = receivedRange(operation, ranks_);
  if (isClosed_) {
    context->memory.spoil(receive);
    return true;
  }
  isPosted = isPosted || post(operation);
  if (!isPosted || !havePeersPosted(signature))
    return false;

  std::byte* result = context->memory.resolve(receive);
  for (int rank = 0; rank < ranks_; ++rank)
    if (rank == 0 || signature.gathers)
      std::memcpy(result + rank * send.bytes, exchange_.buffer(rank, finished_), send.bytes);
    else
      elementType(signature.type).add(result, exchange_.buffer(rank, finished_), signature.count);
  ++finished_;
  effects.reads = {send};
  effects.writes = {receive, {orderAddress_, 1}};
  return true;
}

bool Communicator::post(const Collective& operation) {
  auto hasFault = [&](const char* kind) {
    std::optional<int64_t> first = plantedFault(text(kind, ":", rank_));
    return first && finished_ >= static_cast<uint64_t>(*first);
  };
  if (hasFault("nccl_error"))
    asyncError_ = ncclSystemError;
  if (hasFault("nccl_hang") || asyncError_ != ncclSuccess)
    return false;

  Exchange::Member& self = exchange_.member(rank_);
  if (self.posted != finished_)
    breach(CUDA_ERROR_LAUNCH_FAILED, "missing dependency: nothing orders it after another");
  Range send = rangeAt(operation.send, operation.signature);
  std::memcpy(exchange_.buffer(rank_, finished_), context->memory.resolve(send), send.bytes);
  self.signatures[finished_ % 2] = operation.signature;
  ++self.posted;
  return true;
}

bool Communicator::havePeersPosted(const Signature& signature) const {
  for (int rank = 0; rank < ranks_; ++rank) {
    const Exchange::Member& peer = exchange_.member(rank);
    bool hasLeft = peer.state == Exchange::State::Destroyed;
    if (peer.posted <= finished_) {
      if (hasLeft)
        breach(CUDA_ERROR_LAUNCH_FAILED, "mismatch: rank ", rank,
               " destroyed its communicator without issuing collective ", finished_);
      return false;
    }
    if (const Signature& theirs = peer.signatures[finished_ % 2]; theirs != signature)
      breach(CUDA_ERROR_LAUNCH_FAILED, "mismatch: collective ", finished_, " has ",
             describe(signature), " on rank ", rank_, ", but ", describe(theirs), " on rank ",
             rank);
  }
  return true;
}

void Communicator::requireNoGraphs(const char* verb) const {
  require(graphToken_.use_count() == 1, "the communicator is ", verb,
          " before the graphs that use it, which would hang");
}

void Communicator::destroy() {
  requireNoGraphs("destroyed");
  context->timeline.wait(context->timeline.submitted());
  isClosed_ = true;
  exchange_.member(rank_).state = Exchange::State::Destroyed;
}

void Communicator::abort() {
  isClosed_ = true;
  requireNoGraphs("aborted");
}

} // namespace tb::stand_in
