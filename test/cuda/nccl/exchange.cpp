#include "test/cuda/nccl/exchange.h"

#include "test/cuda/device/call.h"
#include "test/cuda/device/settings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <random>

namespace tb::stand_in {
namespace {

constexpr std::string_view kPrefix = "tb-stand-in-nccl-";
constexpr uint64_t kHeaderBytes = kPageBytes;
constexpr uint64_t kFileBytes = kHeaderBytes + Exchange::kMaxRanks * 2 * Exchange::kBufferBytes;
static_assert(Exchange::kMaxRanks * sizeof(Exchange::Member) <= kHeaderBytes);

// An id is a file name, a zero, and this in its last byte, which shows that all of it was passed.
constexpr char kLastByte = 0x5a;

std::string pathOf(const ncclUniqueId& id) {
  std::string name(id.internal, strnlen(id.internal, sizeof id.internal));
  require(name.starts_with(kPrefix) && id.internal[sizeof id.internal - 1] == kLastByte,
          "the id is not all of one from ncclGetUniqueId");
  const char* folder = std::getenv("TMPDIR");
  return text(folder ? folder : "/tmp", "/", name);
}

Pages mapFile(const std::string& path) {
  int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* pages = MAP_FAILED;
  if (file >= 0 && ftruncate(file, kFileBytes) == 0)
    pages = mmap(nullptr, kFileBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  std::string reason = std::strerror(errno);
  if (file >= 0)
    close(file);
  if (pages == MAP_FAILED)
    throw Refusal(ncclSystemError, text("cannot map ", path, ": ", reason));
  return Pages(static_cast<std::byte*>(pages), Unmap{kFileBytes});
}

} // namespace

ncclUniqueId Exchange::makeId() {
  ncclUniqueId id = {};
  text(kPrefix, getpid(), "-", std::random_device()()).copy(id.internal, sizeof id.internal);
  id.internal[sizeof id.internal - 1] = kLastByte;
  return id;
}

Exchange::Exchange(const ncclUniqueId& id, int ranks, int rank, int gpu) {
  require(rank >= 0 && rank < ranks && ranks <= kMaxRanks, "there is no rank ", rank, " of ",
          ranks);
  std::string path = pathOf(id);
  file_ = mapFile(path);
  Member& self = member(rank);
  require(self.state == State::Absent, "two processes are rank ", rank);
  self.gpu = gpu;
  self.ranks = ranks;
  self.state = State::Opened;
  waitForAll(State::Opened, ranks);
  unlink(path.c_str());

  for (int first = 0; first < ranks; ++first)
    for (int second = first + 1; second < ranks; ++second)
      require(member(first).gpu != member(second).gpu, "ranks ", first, " and ", second,
              " are on one GPU");
  if (plantedFault("nccl_init_hang") != rank)
    self.state = State::Ready;
  waitForAll(State::Ready, ranks);
}

void Exchange::waitForAll(State state, int ranks) const {
  for (int rank = 0; rank < ranks; ++rank) {
    while (member(rank).state < state)
      yieldLock();
    require(member(rank).ranks == ranks, "the ranks disagree on how many they are");
  }
}

Exchange::Member& Exchange::member(int rank) const {
  return reinterpret_cast<Member*>(file_.get())[rank];
}

std::byte* Exchange::buffer(int rank, uint64_t sequence) const {
  return file_.get() + kHeaderBytes + (rank * 2 + sequence % 2) * kBufferBytes;
}

} // namespace tb::stand_in
