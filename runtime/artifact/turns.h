// An entry point's steps in the order in which they run, with its loops unrolled.

#pragma once

#include "runtime/artifact/schema_generated.h"

#include <vector>

namespace tb::runtime {

/// The most steps that an entry point may run.
inline constexpr uint64_t kMaxTurns = uint64_t{1} << 23;

/// One run of a step other than a `Repeat`.
struct Turn {
  const schema::Step* step;
  /// The turn of the innermost loop around it, or 0.
  uint64_t number = 0;

  /// Of a launch.
  std::vector<schema::Span> arguments() const;
  /// Of a copy.
  schema::Span source() const;
  schema::Span destination() const;
};

/// The entry point must have been verified.
std::vector<Turn> turnsOf(const schema::Entry& entry, uint32_t ranks = 1);

} // namespace tb::runtime
