// The floating-point formats of the libraries. All their arithmetic is done in doubles.

#pragma once

#include <cstddef>
#include <cstdint>

namespace tb::stand_in {

/// Tf32 is stored as F32.
enum class Format { F16, Bf16, Tf32, F32, F64 };

const char* nameOf(Format format);
uint64_t bytesOf(Format format);

/// The nearest number of the format, with ties to even.
double roundTo(Format format, double value);

double decode(Format format, const std::byte* from);
void encode(Format format, double value, std::byte* to);

} // namespace tb::stand_in
