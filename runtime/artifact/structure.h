#pragma once

#include "runtime/artifact/schema_generated.h"

#include <span>

namespace tb::runtime {

/// Throws unless every table, string and vector in `bytes` can be read. What they say is not
/// looked at.
const schema::Program& verifyStructure(std::span<const uint8_t> bytes);

} // namespace tb::runtime
