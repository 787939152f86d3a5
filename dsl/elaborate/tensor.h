// What the front end knows about a tensor.

#pragma once

#include "compiler/dialect/shapes.h"

#include <optional>
#include <string>
#include <string_view>

namespace tb::dsl {

enum class DType { Bool, I32, I64, F32, F64 };

inline bool isFloat(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }
inline bool isInteger(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

std::string_view nameOf(DType dtype);
/// Throws if there is none of that name.
DType dtypeNamed(std::string_view name);

/// "[2, 3]".
std::string shapeText(DimsRef shape);

/// Throws unless a tensor can have this shape. Sums and products of a few checked sizes fit in 64
/// bits.
void checkShape(DimsRef shape);

struct TensorType {
  DType dtype;
  Dims shape;

  /// "f32[2, 3]".
  std::string text() const;
  bool operator==(const TensorType&) const = default;
};

/// A value of the entry point that is being built.
struct Tensor {
  /// Its place among the Graph's values.
  size_t id;
  TensorType type;
  /// Whether ranks may disagree on it: it depends on the batch or on the rank.
  bool isPerRank = false;
  /// Whether it is one of the inputs, so that its axis 0 is certainly the batch.
  bool isInput = false;
  /// For an integer input, or one that is reshaped: the data may hold any value below this.
  std::optional<int64_t> limit;

  DType dtype() const { return type.dtype; }
  const Dims& shape() const { return type.shape; }
  int64_t rank() const { return std::ssize(type.shape); }
};

} // namespace tb::dsl
