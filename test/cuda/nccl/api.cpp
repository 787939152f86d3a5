// NCCL's entry points.

#include "test/cuda/device/settings.h"
#include "test/cuda/nccl/communicator.h"

#include <utility>

using namespace tb::stand_in;

namespace {

thread_local int groupDepth = 0;

/// Nothing in a group is queued before the group's end.
thread_local std::vector<Body> groupedCalls;

ncclResult_t call(const char* function, const Body& body) {
  return static_cast<ncclResult_t>(guard(function, ncclInvalidUsage, body));
}

void enqueue(const Collective& operation, ncclComm_t handle, cudaStream_t stream) {
  ++report().ncclCalls;
  Body submit = [=] { usable<Communicator>(handle)->submit(operation, *usableStream(stream)); };
  if (groupDepth > 0)
    groupedCalls.push_back(std::move(submit));
  else
    submit();
}

} // namespace

ncclResult_t ncclGetVersion(int* version) {
  return call(__func__, [&] { *version = setting("NCCL_VERSION", NCCL_VERSION_CODE); });
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
  case ncclSuccess:
    return "no error";
  case ncclUnhandledCudaError:
    return "unhandled cuda error";
  case ncclSystemError:
    return "unhandled system error";
  default:
    return "invalid usage";
  }
}

const char* ncclGetLastError(ncclComm_t handle) { return lastError().c_str(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return call(__func__, [&] { *id = Exchange::makeId(); });
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank) {
  return call(__func__, [&] {
    refuseOldDriver(ncclUnhandledCudaError);
    forbidCapture("creating a communicator");
    Handles<Communicator>::add(handle, Communicator::join(id, ranks, rank));
  });
}

// These three find the communicator's device themselves, so they need no current context.

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  return call(__func__, [&] {
    forbidCapture("destroying a communicator");
    Handles<Communicator>::get(handle)->destroy();
    Handles<Communicator>::remove(handle);
  });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  return call(__func__, [&] { Handles<Communicator>::remove(handle)->abort(); });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* error) {
  return call(__func__, [&] { *error = Handles<Communicator>::get(handle)->asyncError(); });
}

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t handle, cudaStream_t stream) {
  return call(__func__, [&] {
    require(reduction == ncclSum, "only sums are modelled");
    enqueue({addressOf(send), addressOf(receive), {count, type}}, handle, stream);
  });
}

ncclResult_t ncclAllGather(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclComm_t handle, cudaStream_t stream) {
  return call(__func__, [&] {
    enqueue({addressOf(send), addressOf(receive), {count, type, /*gathers=*/true}}, handle, stream);
  });
}

ncclResult_t ncclGroupStart() {
  ++groupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return call(__func__, [&] {
    require(groupDepth > 0, "no group was started");
    if (--groupDepth == 0)
      for (const Body& submit : std::exchange(groupedCalls, {}))
        submit();
  });
}
