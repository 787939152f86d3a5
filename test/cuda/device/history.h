#pragma once

#include "test/cuda/device/clock.h"
#include "test/cuda/device/work.h"

#include <map>
#include <memory>

namespace tb::stand_in {

/// One run of an operation: the `tick`th of its lane, counted from 1.
struct Stamp {
  Lane lane = 0;
  uint64_t tick = 0;
  std::shared_ptr<const std::string> name;
};

/// Remembers who last wrote each byte and who has read it since, to find operations that conflict
/// with nothing to order them. That does not depend on the order in which they happened to run.
class History {
public:
  /// Adds an operation that is ordered after `before`, and after nothing else.
  void record(const Stamp& stamp, const Clock& before, const Effects& effects);

private:
  /// Bytes with the same history, up to the start of the next segment.
  struct Segment {
    Stamp writer;
    /// The latest of each lane.
    std::vector<Stamp> readers;
  };
  using Segments = std::map<Address, Segment>;

  Segments::iterator splitAt(Address address);

  Segments segments_ = {{0, {}}};
};

} // namespace tb::stand_in
