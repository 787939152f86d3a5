// What the stand-ins queue on a stream.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tb::stand_in {

using Address = uint64_t;

inline Address addressOf(const void* pointer) { return reinterpret_cast<Address>(pointer); }

struct Range {
  Address begin = 0;
  uint64_t bytes = 0;

  Address end() const { return begin + bytes; }
  bool overlaps(const Range& other) const {
    return bytes > 0 && other.bytes > 0 && begin < other.end() && other.begin < end();
  }
};

/// Adds a range to a list, as part of the last one if it continues it.
inline void append(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && ranges.back().end() == range.begin)
    ranges.back().bytes += range.bytes;
  else if (range.bytes > 0)
    ranges.push_back(range);
}

/// What an operation really did.
struct Effects {
  std::vector<Range> reads;
  std::vector<Range> writes;
  /// The bytes of all loads and stores of a generated kernel, with repeats.
  uint64_t issuedBytes = 0;
  /// Simulated time for arithmetic. That for moving the bytes is added to it.
  double milliseconds = 0;
};

/// Carries out one run of an operation, or returns false to be tried again later.
using Action = std::function<bool(Effects&)>;

enum class WorkKind { Copy, Kernel, Library, Collective };

struct Work {
  std::string name;
  WorkKind kind;
  /// Called when a run is queued: at once, or at each launch of the graph that captured it.
  std::function<Action()> prepare;
};

/// Work that is the same in every run, and never has to wait.
inline Work plainWork(std::string name, WorkKind kind, const std::function<void(Effects&)>& run) {
  Action action = [run](Effects& effects) {
    run(effects);
    return true;
  };
  return {std::move(name), kind, [action] { return action; }};
}

} // namespace tb::stand_in
