#pragma once

#include "test/cuda/device/memory.h"

#include <nccl.h>

#include <atomic>

namespace tb::stand_in {

/// What all ranks must agree on in a collective.
struct Signature {
  uint64_t count;
  ncclDataType_t type;
  /// Or else it sums.
  bool gathers;
  bool isCaptured;

  bool operator==(const Signature&) const = default;
};

/// The ranks' shared memory: a sparse temporary file, named by the unique id. It is unlinked as
/// soon as all have opened it.
///
/// A rank posts collective N into its buffer N % 2. Two are enough: it has finished N - 1, so every
/// rank has posted N - 1, and is done with N - 2.
class Exchange {
public:
  static constexpr int kMaxRanks = 32;
  static constexpr uint64_t kBufferBytes = 256 << 20;

  enum class State { Absent, Opened, Ready, Destroyed };

  struct Member {
    std::atomic<State> state;
    int gpu;
    int ranks;
    std::atomic<uint64_t> posted;
    Signature signatures[2];
  };

  static ncclUniqueId makeId();

  /// Waits until all ranks have come.
  Exchange(const ncclUniqueId& id, int ranks, int rank, int gpu);

  Member& member(int rank) const;
  std::byte* buffer(int rank, uint64_t sequence) const;

private:
  void waitForAll(State state, int ranks) const;

  Pages file_;
};

} // namespace tb::stand_in
