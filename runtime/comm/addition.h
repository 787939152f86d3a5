#pragma once

#include "runtime/artifact/schema_generated.h"

#include <cstddef>
#include <span>

namespace tb::runtime {

/// Adds `terms` to `sums`, element by element. `dtype` is one that ranks can sum.
void addElements(schema::DType dtype, std::span<std::byte> sums, const std::byte* terms);

} // namespace tb::runtime
