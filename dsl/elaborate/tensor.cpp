#include "dsl/elaborate/tensor.h"

#include "dsl/syntax/error.h"

#include <fmt/ranges.h>

namespace tb::dsl {
namespace {

constexpr std::string_view kDTypeNames[] = {"bool", "i32", "i64", "f32", "f64"};
constexpr size_t kMaxRank = 12;
constexpr int kMaxElementBits = 40;

} // namespace

std::string_view nameOf(DType dtype) { return kDTypeNames[static_cast<size_t>(dtype)]; }

DType dtypeNamed(std::string_view name) {
  const auto* found = llvm::find(kDTypeNames, name);
  if (found == std::end(kDTypeNames))
    throw Error("type-mismatch", "`{}` is not an element type", name)
        .help(fmt::format("the element types are {}", fmt::join(kDTypeNames, ", ")));
  return static_cast<DType>(found - std::begin(kDTypeNames));
}

std::string shapeText(DimsRef shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

void checkShape(DimsRef shape) {
  if (shape.size() > kMaxRank)
    throw Error("limit", "a tensor has at most {} axes, not {}", kMaxRank, shape.size());
  int64_t room = int64_t{1} << kMaxElementBits;
  for (const int64_t size : shape) {
    if (size < 1)
      throw Error("empty-tensor", "a tensor of shape {} would have no elements", shapeText(shape));
    room /= size;
  }
  if (room == 0)
    throw Error("limit", "a tensor of shape {} would have more than 2^{} elements",
                shapeText(shape), kMaxElementBits);
}

std::string TensorType::text() const { return std::string(nameOf(dtype)) + shapeText(shape); }

} // namespace tb::dsl
