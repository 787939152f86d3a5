#include "test/cuda/device/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tb::stand_in {
namespace {

struct Traits {
  const char* name;
  uint64_t bytes;
  int fractionBits;
  int maxExponent;
};

constexpr Traits kTraits[] = {{"f16", 2, 10, 15},
                              {"bf16", 2, 7, 127},
                              {"tf32", 4, 10, 127},
                              {"f32", 4, 23, 127},
                              {"f64", 8, 52, 1023}};

const Traits& traitsOf(Format format) { return kTraits[static_cast<int>(format)]; }

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

template <typename T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

// Scaled by 2^-112, a half has a float's bits less the last 13, even if it is denormal.
constexpr int kHalfScale = 112;
constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;

double decodeHalf(uint16_t bits) {
  uint32_t magnitude = bits & ~kHalfSign;
  double value = std::bit_cast<float>(magnitude << 13) * powerOfTwo(kHalfScale);
  if (magnitude >= kHalfInfinity)
    value = magnitude == kHalfInfinity ? INFINITY : NAN;
  return bits & kHalfSign ? -value : value;
}

uint16_t encodeHalf(double rounded) {
  float scaled = std::fabs(rounded) * powerOfTwo(-kHalfScale);
  uint16_t magnitude = (std::bit_cast<uint32_t>(scaled) >> 13) & ~kHalfSign;
  return std::signbit(rounded) ? magnitude | kHalfSign : magnitude;
}

} // namespace

const char* nameOf(Format format) { return traitsOf(format).name; }

uint64_t bytesOf(Format format) { return traitsOf(format).bytes; }

double roundTo(Format format, double value) {
  if (format == Format::F64 || value == 0 || !std::isfinite(value))
    return value;
  if (format == Format::F32)
    return static_cast<float>(value);
  const Traits& traits = traitsOf(format);
  double unit =
      powerOfTwo(std::max(std::ilogb(value), 1 - traits.maxExponent) - traits.fractionBits);
  double rounded = std::rint(value / unit) * unit;
  bool overflows = std::fabs(rounded) >= powerOfTwo(traits.maxExponent + 1);
  return overflows ? std::copysign(INFINITY, value) : rounded;
}

double decode(Format format, const std::byte* from) {
  switch (format) {
  case Format::F16:
    return decodeHalf(load<uint16_t>(from));
  case Format::Bf16:
    return std::bit_cast<float>(uint32_t{load<uint16_t>(from)} << 16);
  case Format::F64:
    return load<double>(from);
  default:
    return load<float>(from);
  }
}

void encode(Format format, double value, std::byte* to) {
  double rounded = roundTo(format, value);
  switch (format) {
  case Format::F16:
    return store(encodeHalf(rounded), to);
  case Format::Bf16:
    return store<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16, to);
  case Format::F64:
    return store(rounded, to);
  default:
    return store<float>(rounded, to);
  }
}

} // namespace tb::stand_in
