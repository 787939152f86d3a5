// Chooses what to compute twice so that less is held in memory. It knows nothing of the IR.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tb {

/// Kernels in an order in which they can run, and the values that pass between them.
struct Dataflow {
  struct Value {
    size_t producer;
    int64_t bytes;
  };

  struct Kernel {
    std::vector<size_t> reads;
    std::vector<size_t> writes;
    /// Of running it, in any unit.
    double cost = 0;
    bool isRepeatable = false;
  };

  std::vector<Value> values;
  std::vector<Kernel> kernels;
};

/// Kernels by number, some of them repeated. A read takes the latest write before it.
using Order = std::vector<size_t>;

/// An order in which at most `limit` bytes are live at any step, or else the nearest that was
/// found. A lower limit only goes further along the same choices.
///
/// Greedy: at the fullest step it drops the value that frees most for the cost of computing it
/// again before its next read, along with whatever that needs and is gone by then.
Order planRecomputation(const Dataflow& flow, int64_t limit);

} // namespace tb
