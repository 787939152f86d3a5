#include "runtime/support/tensor.h"

#include "runtime/artifact/schema_generated.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace tb::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "files are read without swapping bytes");

struct ElementInfo {
  std::string_view name;
  size_t bytes;
};

/// In the order of ElementType.
constexpr auto kElements = std::to_array<ElementInfo>({
    {"BOOL", 1},
    {"U8", 1},
    {"I8", 1},
    {"U16", 2},
    {"I16", 2},
    {"U32", 4},
    {"I32", 4},
    {"U64", 8},
    {"I64", 8},
    {"F16", 2},
    {"BF16", 2},
    {"F32", 4},
    {"F64", 8},
});

struct Half {
  uint16_t bits;
};

struct BrainFloat {
  uint16_t bits;
};

template <typename T>
T valueOf(T stored) {
  return stored;
}

float valueOf(BrainFloat stored) { return std::bit_cast<float>(uint32_t{stored.bits} << 16); }

float valueOf(Half stored) {
  const uint32_t sign = (stored.bits & 0x8000U) << 16;
  const uint32_t magnitude = (stored.bits & 0x7FFFU) << 13;
  const bool isFinite = (stored.bits & 0x7C00U) != 0x7C00U;
  if (!isFinite)
    return std::bit_cast<float>(sign | 0x7F800000U | magnitude);
  // The factor is the difference of the two exponent biases. It handles subnormals too.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

template <typename To, typename From>
bool fits(From value) {
  if constexpr (std::is_floating_point_v<To>) {
    return true;
  } else if constexpr (std::is_same_v<To, bool>) {
    return value == 0 || value == 1;
  } else if constexpr (std::is_floating_point_v<From>) {
    const auto lowest = static_cast<From>(std::numeric_limits<To>::min());
    return value >= lowest && value < -lowest && value == std::trunc(value);
  } else {
    return std::in_range<To>(value);
  }
}

template <typename From, typename To>
bool convert(std::span<const std::byte> source, std::span<std::byte> destination) {
  const size_t count = source.size() / sizeof(From);
  assert(destination.size() == count * sizeof(To));
  for (size_t i = 0; i < count; ++i) {
    From stored;
    std::memcpy(&stored, &source[i * sizeof(From)], sizeof(From));
    const auto value = valueOf(stored);
    if (!fits<To>(value))
      return false;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an I8 is a number, and keeps its sign.
    const auto result = static_cast<To>(value);
    std::memcpy(&destination[i * sizeof(To)], &result, sizeof(To));
  }
  return true;
}

template <typename To>
bool convertTo(ElementType from, std::span<const std::byte> source,
               std::span<std::byte> destination) {
  switch (from) {
  case ElementType::Bool:
  case ElementType::U8:
    return convert<uint8_t, To>(source, destination);
  case ElementType::I8:
    return convert<int8_t, To>(source, destination);
  case ElementType::U16:
    return convert<uint16_t, To>(source, destination);
  case ElementType::I16:
    return convert<int16_t, To>(source, destination);
  case ElementType::U32:
    return convert<uint32_t, To>(source, destination);
  case ElementType::I32:
    return convert<int32_t, To>(source, destination);
  case ElementType::U64:
    return convert<uint64_t, To>(source, destination);
  case ElementType::I64:
    return convert<int64_t, To>(source, destination);
  case ElementType::F16:
    return convert<Half, To>(source, destination);
  case ElementType::BF16:
    return convert<BrainFloat, To>(source, destination);
  case ElementType::F32:
    return convert<float, To>(source, destination);
  case ElementType::F64:
    return convert<double, To>(source, destination);
  }
  return false;
}

} // namespace

ElementType elementType(schema::DType dtype) {
  switch (dtype) {
  case schema::DType::F32:
    return ElementType::F32;
  case schema::DType::F64:
    return ElementType::F64;
  case schema::DType::I32:
    return ElementType::I32;
  case schema::DType::I64:
    return ElementType::I64;
  case schema::DType::F16:
    return ElementType::F16;
  case schema::DType::BF16:
    return ElementType::BF16;
  case schema::DType::Bool:
    break;
  }
  return ElementType::Bool;
}

size_t elementBytes(ElementType type) { return kElements.at(static_cast<size_t>(type)).bytes; }

bool isFloat(ElementType type) { return type >= ElementType::F16; }

std::string_view elementName(ElementType type) {
  return kElements.at(static_cast<size_t>(type)).name;
}

std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t i = 0; i < kElements.size(); ++i)
    if (kElements[i].name == name)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

std::string formatShape(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

bool convertElements(ElementType from, std::span<const std::byte> source, ElementType to,
                     std::span<std::byte> destination) {
  switch (to) {
  case ElementType::F32:
    return convertTo<float>(from, source, destination);
  case ElementType::F64:
    return convertTo<double>(from, source, destination);
  case ElementType::I32:
    return convertTo<int32_t>(from, source, destination);
  case ElementType::I64:
    return convertTo<int64_t>(from, source, destination);
  default:
    assert(to == ElementType::Bool && "not one of a program's types");
    return convertTo<bool>(from, source, destination);
  }
}

} // namespace tb::runtime
