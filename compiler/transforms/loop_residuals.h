#pragma once

#include "compiler/dialect/ops.h"

namespace tb {

/// Gradient rules refer to the values of the op that they differentiate, so at first the region of
/// `backward` refers to those in the region of `forward`. This gives it the value of the same turn
/// instead. Carried tensors and the results of heroes are stacked, which replaces `forward`, and
/// the rest is computed again from them.
void supplyResiduals(ScanOp forward, ScanOp backward);

} // namespace tb
