#pragma once

#include "runtime/artifact/schema_generated.h"

#include <array>
#include <cstdint>

namespace tb::runtime {

/// Checks that the sizes of a kernel's library call agree, and returns the bytes of the three
/// arguments that a launch must give it. Throws an `Error` otherwise.
std::array<uint64_t, 3> verifyLibraryCall(const schema::Kernel& kernel);

} // namespace tb::runtime
