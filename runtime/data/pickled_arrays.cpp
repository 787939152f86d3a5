// NumPy pickles its values as these calls:
//
//   _reconstruct(...), then the state (version, shape, dtype, is_fortran, bytes)
//   _frombuffer(bytes, dtype, shape, "C" or "F")                 from protocol 5 on
//   scalar(dtype, bytes)
//   dtype("u1", ...), then the state (version, byte order, ...)
//
// and in protocol 2, Python 3 writes bytes as encode(text, "latin1").

#include "runtime/data/pickled_arrays.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <array>

namespace tb::runtime {
namespace {

using enum Pickle::Kind;

constexpr size_t kMaxAxes = 32;
constexpr size_t kShownBytes = 60;

// The places of a call's items.
constexpr size_t kArguments = 1;
constexpr size_t kState = 2;

constexpr auto kAllowedNames = std::to_array<std::string_view>(
    {"numpy.ndarray", "numpy.dtype", "numpy.core.multiarray._reconstruct",
     "numpy._core.multiarray._reconstruct", "numpy.core.multiarray.scalar",
     "numpy._core.multiarray.scalar", "numpy.core.numeric._frombuffer",
     "numpy._core.numeric._frombuffer", "_codecs.encode", "__builtin__.bytes"});

void require(bool holds) {
  if (!holds)
    throw Error("is not an array or a list of integers");
}

std::span<const std::byte> viewOf(const std::string& bytes) {
  return std::as_bytes(std::span(bytes));
}

/// `text` is UTF-8, and has no code point above 255.
std::string toLatin1(std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    auto code = static_cast<uint8_t>(text[at]);
    if (code >= 0x80) {
      require((code == 0xC2 || code == 0xC3) && ++at < text.size());
      code = (code << 6) | (text[at] & 0x3F);
    }
    bytes += static_cast<char>(code);
  }
  return bytes;
}

/// From elements whose first axis runs fastest.
std::string toRowMajor(std::string_view bytes, std::span<const int64_t> shape, size_t width) {
  std::string result(bytes.size(), '\0');
  for (size_t from = 0; from < bytes.size() / width; ++from) {
    size_t rest = from;
    size_t to = 0;
    for (const int64_t size : shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    bytes.copy(&result[to * width], width, from * width);
  }
  return result;
}

} // namespace

PickledArrays::PickledArrays(std::span<const std::byte> bytes) : pickle_(bytes) {
  for (const Object& object : pickle_.objects()) {
    if (object.kind != Global)
      continue;
    const std::string name = fmt::format("{}.{}", item(object, 0).bytes.substr(0, kShownBytes),
                                         item(object, 1).bytes.substr(0, kShownBytes));
    if (std::ranges::count(kAllowedNames, name) == 0)
      throw Error("it asks to run `{}`, which is no part of a NumPy array; nothing was run", name);
  }
  if (pickle_.root().kind != Dictionary)
    throw Error("it does not hold a dictionary");
}

TensorView PickledArrays::at(std::string_view key) {
  const std::vector<Pickle::Id>& items = pickle_.root().items;
  // Of equal keys the last counts.
  for (size_t end = items.size(); end > 0; end -= 2) {
    const Object& name = pickle_[items[end - 2]];
    if ((calls(name, "encode") ? item(item(name, kArguments), 0) : name).bytes != key)
      continue;
    try {
      const Object& value = pickle_[items[end - 1]];
      return value.kind == Sequence ? listOf(value) : arrayOf(value);
    } catch (const Error& error) {
      throw Error("`{}` {}", key, error.what());
    }
  }
  throw Error("its dictionary has no `{}`", key);
}

TensorView PickledArrays::arrayOf(const Object& call) {
  const bool isBuffer = calls(call, "_frombuffer");
  require(isBuffer || calls(call, "_reconstruct"));
  const Object& parts = item(call, isBuffer ? kArguments : kState);
  const Object& sizes = item(parts, isBuffer ? 2 : 1);
  const Object& order = item(parts, 3);
  require(sizes.items.size() <= kMaxAxes);
  if (isBuffer && order.bytes != "C" && order.bytes != "F")
    throw Error("has its axes in a mixed order; save `numpy.ascontiguousarray` of it");

  TensorView array{typeOf(item(parts, isBuffer ? 1 : 2))};
  size_t expected = elementBytes(array.type);
  for (const Pickle::Id size : sizes.items) {
    array.shape.push_back(integerOf(pickle_[size]));
    require(array.shape.back() >= 0 &&
            !__builtin_mul_overflow(expected, array.shape.back(), &expected));
  }
  std::string& bytes = buffers_.emplace_back(bytesOf(item(parts, isBuffer ? 0 : 4)));
  if (bytes.size() != expected)
    throw Error("has {} bytes, but its shape {} needs {}", bytes.size(), formatShape(array.shape),
                expected);
  if (order.bytes == "F" || order.integer != 0)
    bytes = toRowMajor(bytes, array.shape, elementBytes(array.type));
  array.bytes = viewOf(bytes);
  return array;
}

TensorView PickledArrays::listOf(const Object& list) {
  std::string& bytes = buffers_.emplace_back();
  for (const Pickle::Id id : list.items) {
    const int64_t value = integerOf(pickle_[id]);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return {ElementType::I64, {std::ssize(list.items)}, viewOf(bytes)};
}

int64_t PickledArrays::integerOf(const Object& object) const {
  if (object.kind == Integer)
    return object.integer;
  require(calls(object, "scalar"));
  const ElementType type = typeOf(item(item(object, kArguments), 0));
  const std::string bytes = bytesOf(item(item(object, kArguments), 1));
  int64_t value = 0;
  require(bytes.size() == elementBytes(type) &&
          convertElements(type, viewOf(bytes), ElementType::I64,
                          std::as_writable_bytes(std::span(&value, 1))));
  return value;
}

ElementType PickledArrays::typeOf(const Object& dtype) const {
  using enum ElementType;
  constexpr auto kTypes = std::to_array<std::pair<std::string_view, ElementType>>({{"u1", U8},
                                                                                   {"i1", I8},
                                                                                   {"u2", U16},
                                                                                   {"i2", I16},
                                                                                   {"u4", U32},
                                                                                   {"i4", I32},
                                                                                   {"u8", U64},
                                                                                   {"i8", I64}});
  require(calls(dtype, "dtype"));
  const std::string_view name = item(item(dtype, kArguments), 0).bytes;
  const std::string_view order = item(item(dtype, kState), 1).bytes;
  for (const auto& [known, type] : kTypes)
    if (name == known && order != ">")
      return type;
  throw Error("has NumPy's type `{}{}`, which is not a little-endian integer", order.substr(0, 1),
              name.substr(0, kShownBytes));
}

std::string PickledArrays::bytesOf(const Object& object) const {
  if (calls(object, "encode"))
    return toLatin1(item(item(object, kArguments), 0).bytes);
  // Python 3 writes no bytes at all as `bytes()`.
  require(object.kind == Bytes || calls(object, "bytes"));
  return std::string(object.bytes);
}

const Pickle::Object& PickledArrays::item(const Object& object, size_t place) const {
  require(place < object.items.size());
  return pickle_[object.items[place]];
}

bool PickledArrays::calls(const Object& object, std::string_view name) const {
  return object.kind == Call && item(object, 0).kind == Global &&
         item(item(object, 0), 1).bytes == name;
}

} // namespace tb::runtime
