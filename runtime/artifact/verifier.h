#pragma once

#include <cstdint>
#include <span>

namespace tb::runtime {

/// Checks a serialized `schema::Program`: its structure, then every enum, size, index and span,
/// and the pairing of collectives. Throws an `Error` that names the first bad entry.
///
/// Machine code is beyond it: an artifact is to be trusted like any executable.
void verifyProgram(std::span<const uint8_t> bytes);

} // namespace tb::runtime
