#include "runtime/artifact/variable.h"

#include <fmt/ranges.h>

#include <array>
#include <functional>
#include <numeric>

namespace tb::runtime {
namespace {

struct TypeInfo {
  std::string_view name;
  size_t bytes;
};

/// Indexed by `schema::DType`.
constexpr auto kTypes = std::to_array<TypeInfo>(
    {{"f32", 4}, {"f64", 8}, {"i32", 4}, {"i64", 8}, {"bool", 1}, {"f16", 2}, {"bf16", 2}});
static_assert(kTypes.size() == static_cast<size_t>(schema::DType::MAX) + 1);

} // namespace

size_t elementBytes(schema::DType dtype) { return kTypes.at(static_cast<size_t>(dtype)).bytes; }

bool isFloat(schema::DType dtype) {
  using enum schema::DType;
  return dtype == F32 || dtype == F64 || dtype == F16 || dtype == BF16;
}

std::string_view typeName(schema::DType dtype) {
  return kTypes.at(static_cast<size_t>(dtype)).name;
}

uint64_t totalBytes(const flatbuffers::Vector<const schema::Span*>& spans) {
  uint64_t bytes = 0;
  for (const schema::Span* span : spans)
    if (__builtin_add_overflow(bytes, span->bytes(), &bytes))
      return UINT64_MAX;
  return bytes;
}

size_t Variable::elements() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

std::string Variable::type() const {
  return fmt::format("{}[{}]", typeName(dtype), fmt::join(shape, ", "));
}

std::string Variable::describe() const {
  return location.empty() ? fmt::format("`{}`", name) : fmt::format("`{}` ({})", name, location);
}

} // namespace tb::runtime
