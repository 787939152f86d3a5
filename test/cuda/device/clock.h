#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tb::stand_in {

/// A sequence of operations that run one after another: a stream, or a branch of a graph.
using Lane = size_t;

/// A vector clock: for each lane, how many of its operations come before some point.
class Clock {
public:
  uint64_t operator[](Lane lane) const { return lane < ticks_.size() ? ticks_[lane] : 0; }
  size_t lanes() const { return ticks_.size(); }

  void raise(Lane lane, uint64_t tick) {
    ticks_.resize(std::max(ticks_.size(), lane + 1));
    ticks_[lane] = std::max(ticks_[lane], tick);
  }

  void join(const Clock& other) {
    for (Lane lane = 0; lane < other.lanes(); ++lane)
      raise(lane, other[lane]);
  }

  bool covers(const Clock& other) const {
    for (Lane lane = 0; lane < other.lanes(); ++lane)
      if ((*this)[lane] < other[lane])
        return false;
    return true;
  }

private:
  std::vector<uint64_t> ticks_;
};

} // namespace tb::stand_in
