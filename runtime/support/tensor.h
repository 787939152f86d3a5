#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tb::schema {
enum class DType : uint8_t;
} // namespace tb::schema

namespace tb::runtime {

/// The types that files hold. A program's own types are a subset.
enum class ElementType : uint8_t {
  Bool,
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  U64,
  I64,
  F16,
  BF16,
  F32,
  F64
};

ElementType elementType(schema::DType dtype);
size_t elementBytes(ElementType type);
bool isFloat(ElementType type);

/// The name that safetensors gives the type, such as "BF16".
std::string_view elementName(ElementType type);
std::optional<ElementType> parseElementType(std::string_view name);

/// Spells a shape as "[32, 3]".
std::string formatShape(std::span<const int64_t> shape);

/// A dense, row-major, little-endian tensor in memory that someone else owns. It may be unaligned.
struct TensorView {
  ElementType type;
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;
};

/// Converts the elements of `source` into `destination`, which has room for exactly as many.
/// `to` is one of a program's types. Returns false if a value has no counterpart there: a fraction
/// or too large a number for an integer, or anything but 0 and 1 for a Bool.
[[nodiscard]] bool convertElements(ElementType from, std::span<const std::byte> source,
                                   ElementType to, std::span<std::byte> destination);

} // namespace tb::runtime
