#include "runtime/artifact/variable.h"
#include "runtime/comm/communicator.h"
#include "runtime/cuda/resources.h"
#include "runtime/cuda/sums.h"
#include "runtime/report/log.h"
#include "runtime/support/error.h"

#include <nccl.h>
#include <unistd.h>

#include <algorithm>

namespace tb::runtime::cuda {

template <>
void checkStatus(ncclResult_t status, const char* function);

namespace {

constexpr int kOldestVersion = NCCL_VERSION(2, 18, 0);

struct Nccl {
  SharedLibrary library;
  TB_PLAIN(ncclGetErrorString);
  TB_PLAIN(ncclGetLastError);
  TB_CHECKED(ncclGetUniqueId);
  TB_CHECKED(ncclCommInitRank);
  TB_CHECKED(ncclCommDestroy);
  TB_CHECKED(ncclCommGetAsyncError);
  TB_CHECKED(ncclGroupStart);
  TB_CHECKED(ncclGroupEnd);
  TB_CHECKED(ncclAllReduce);
};

/// Version 2.9 gave the major number another digit.
std::string spellVersion(int version) {
  return formatVersion(version, version < 10000 ? 1000 : 10000, 100);
}

int versionOf(const SharedLibrary& library) {
  int version = 0;
  if (library.find<decltype(ncclGetVersion)>("ncclGetVersion")(&version) != ncclSuccess)
    library.refuse("does not give its version");
  return version;
}

Nccl loadNccl() {
  const SharedLibrary library(
      "libnccl.so.2",
      fmt::format("NCCL {} or later (the wheel nvidia-nccl-cu13; --collectives mpi does without)",
                  spellVersion(kOldestVersion)));
  if (const int version = versionOf(library); version < kOldestVersion)
    library.refuse(fmt::format("is too old, at version {}", spellVersion(version)));
  return {library};
}

const Nccl& nccl() {
  static const Nccl kNccl = loadNccl();
  return kNccl;
}

ncclDataType_t ncclType(schema::DType dtype) {
  switch (dtype) {
  case schema::DType::F64:
    return ncclFloat64;
  case schema::DType::I32:
    return ncclInt32;
  case schema::DType::I64:
    return ncclInt64;
  default:
    return ncclFloat32;
  }
}

Owned<ncclComm_t> joinRanks(Communicator& communicator, const Waiter& waiter) {
  const Nccl& api = nccl();
  ncclUniqueId id{};
  if (communicator.isRoot())
    api.ncclGetUniqueId(&id);
  communicator.broadcast(std::as_writable_bytes(std::span(&id, 1)));
  const auto joined = std::make_shared<ncclComm_t>();
  waiter.forCall(
      [joined, id, ranks = communicator.ranks(), rank = communicator.rank()] {
        nccl().ncclCommInitRank(joined.get(), ranks, id, rank);
      },
      "NCCL to connect the ranks");
  return {*joined, api.ncclCommDestroy.unchecked};
}

/// The calls that sum one bucket.
struct Group {
  ncclComm_t communicator;
  CUstream stream;
  CUdeviceptr arena;
  schema::DType dtype;
  std::vector<schema::Span> spans;

  void enqueue() const {
    nccl().ncclGroupStart();
    for (const schema::Span& span : spans) {
      void* values = asPointer(arena + span.offset());
      nccl().ncclAllReduce(values, values, span.bytes() / elementBytes(dtype), ncclType(dtype),
                           ncclSum, communicator, stream);
    }
    nccl().ncclGroupEnd();
  }
};

/// Forks from the stream that computes, and joins it again, so it works alike in a graph.
class Bucket final : public AllReduce {
public:
  Bucket(Group group, CUstream compute) : group_(std::move(group)), compute_(compute) {}

  const Group& group() const { return group_; }

  void start() override {
    follow(group_.stream, compute_, computed_);
    group_.enqueue();
    driver().cuEventRecord(summed_.get(), group_.stream);
  }

  void wait() override {
    driver().cuStreamWaitEvent(compute_, summed_.get(), CU_EVENT_WAIT_DEFAULT);
  }

private:
  Group group_;
  CUstream compute_;
  Event computed_ = createEvent();
  Event summed_ = createEvent();
};

class NcclSums final : public Sums {
public:
  NcclSums(CUdeviceptr arena, CUstream compute, Waiter& waiter, Communicator& ranks)
      : arena_(arena), compute_(compute), waiter_(waiter), ranks_(ranks),
        communicator_(joinRanks(ranks, waiter)) {
    waiter.watch([this] {
      ncclResult_t status = ncclSuccess;
      nccl().ncclCommGetAsyncError(communicator_.get(), &status);
      checkStatus(status, "a sum over the ranks with NCCL");
    });
  }

  ~NcclSums() override { waiter_.watch(nullptr); }

  std::string name() const override { return "NCCL " + spellVersion(versionOf(nccl().library)); }
  bool areOnDevice() const override { return true; }

  AllReduce& plan(const schema::AllReduceStart& start) override {
    Group group{communicator_.get(), stream_.get(), arena_, start.dtype(), mergeSpans(start)};
    return *buckets_.emplace_back(std::make_unique<Bucket>(std::move(group), compute_));
  }

  /// NCCL connects two ranks when a sum first needs that, and blocks until both are there.
  void warmUp() override {
    constexpr std::string_view kWhat = "NCCL's first sums";
    waiter_.forStream(compute_, kWhat);
    ranks_.barrier();
    std::vector<Group> groups;
    groups.reserve(buckets_.size());
    for (const auto& bucket : buckets_)
      groups.push_back(bucket->group());
    // A communicator is for one thread at a time, so this wait must not ask after its errors.
    Waiter unwatched = waiter_;
    unwatched.watch(nullptr);
    unwatched.forCall([groups] { std::ranges::for_each(groups, &Group::enqueue); }, kWhat);
    waiter_.forStream(stream_.get(), kWhat);
  }

private:
  CUdeviceptr arena_;
  CUstream compute_;
  Waiter& waiter_;
  Communicator& ranks_;
  /// Its kernels should start as soon as any block of another ends.
  Stream stream_ = createStream(Priority::Highest);
  Owned<ncclComm_t> communicator_;
  std::vector<std::unique_ptr<Bucket>> buckets_;
};

} // namespace

template <>
void checkStatus(ncclResult_t status, const char* function) {
  if (status == ncclSuccess)
    return;
  const std::string_view detail = nccl().ncclGetLastError(nullptr);
  throw Error("{} failed: {} {}; NCCL_DEBUG=INFO shows more, and --collectives mpi does without",
              function, nccl().ncclGetErrorString(status), detail.substr(0, detail.find('\n')));
}

std::unique_ptr<Sums> createNcclSums(CUdeviceptr arena, CUstream stream, Waiter& waiter,
                                     Communicator& communicator, Log& log) {
  for (char** variable = environ; *variable != nullptr; ++variable)
    if (std::string_view(*variable).starts_with("NCCL_"))
      log.record(fmt::format("environment: {}", *variable));
  return std::make_unique<NcclSums>(arena, stream, waiter, communicator);
}

} // namespace tb::runtime::cuda
