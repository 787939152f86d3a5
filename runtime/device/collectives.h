#pragma once

#include "runtime/artifact/schema_generated.h"

#include <cstddef>
#include <span>
#include <vector>

namespace tb::runtime {

/// A sum over all ranks of some buffers, in place, that can run again and again.
class AllReduce {
public:
  virtual ~AllReduce() = default;

  /// All ranks start their sums in the same order.
  virtual void start() = 0;

  /// After this the buffers hold the sum, which has the same bits on every rank.
  virtual void wait() = 0;
};

/// Gives every rank a copy of each rank's buffers, again and again.
class AllGather {
public:
  virtual ~AllGather() = default;

  /// All ranks start their gathers and sums in the same order.
  virtual void start() = 0;
  virtual void wait() = 0;

  /// After the wait: overwrites a buffer with what `rank` had in it at the start.
  virtual void receive(size_t buffer, int rank) = 0;
};

/// What a device needs of the other ranks.
class Collectives {
public:
  virtual ~Collectives() = default;

  virtual int ranks() const = 0;

  /// Reserves what a sum in host memory needs, so that running it allocates nothing. This object
  /// owns the plan.
  virtual AllReduce& planAllReduce(schema::DType dtype,
                                   std::vector<std::span<std::byte>> buffers) = 0;

  /// Likewise.
  virtual AllGather& planAllGather(std::vector<std::span<std::byte>> buffers) = 0;

  /// Moves the sums and gathers that have started forward, without blocking.
  virtual void progress() = 0;
};

} // namespace tb::runtime
