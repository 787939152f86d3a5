#pragma once

#include "runtime/artifact/variable.h"

#include <span>
#include <vector>

namespace tb::runtime {

/// The largest relative errors that rounding explains.
struct Tolerances {
  /// For values that come through convolutions and matrix products.
  double forward;
  /// Wider, because an input of a ReLU that is within rounding of zero may fall on either side.
  double backward;
  /// For entry points that compute in f32 throughout, from the same numbers.
  double exact;
};

Tolerances tolerancesFor(schema::DType precision, bool tf32);

/// The bytes of each of a program's variables.
using Snapshot = std::vector<std::vector<std::byte>>;

/// The error of each variable, after two devices have started from `before` and run one entry
/// point. It is the root mean square of the difference, over that of the expected value or, for the
/// weights and state that an update has changed, of the change.
std::vector<double> variableErrors(std::span<const Variable> variables, const Snapshot& before,
                                   const Snapshot& expected, const Snapshot& actual);

} // namespace tb::runtime
