#pragma once

#include "runtime/artifact/schema_generated.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tb::runtime {

/// Of a GPU's arena, and of the tensors in it.
inline constexpr uint64_t kGpuAlignment = 256;

size_t elementBytes(schema::DType dtype);
bool isFloat(schema::DType dtype);

/// As the language spells it: "f32".
std::string_view typeName(schema::DType dtype);

/// What a program says about one of its variables. A `Device` holds the value.
struct Variable {
  /// The position among the program's variables.
  size_t index = 0;
  std::string name;
  schema::Role role = schema::Role::Param;
  schema::DType dtype = schema::DType::F32;
  std::vector<int64_t> shape;
  bool frozen = false;
  /// Whether each rank has a value of its own. Only `Optimizer` state can.
  bool perRank = false;
  /// The values of an integer input lie in [0, limit). Zero where there is no limit.
  int64_t limit = 0;
  /// FILE:LINE, where it is known.
  std::string location;

  size_t elements() const;
  size_t bytes() const { return elements() * elementBytes(dtype); }

  /// As the language spells it: "f32[64, 3]".
  std::string type() const;

  /// The name and the line: "`fc.weight` (model.tb:12)".
  std::string describe() const;

  /// Whether weight files hold it.
  bool isWeight() const { return role == schema::Role::Param || role == schema::Role::State; }
};

/// The bytes of all the spans, or the most that the type holds.
uint64_t totalBytes(const flatbuffers::Vector<const schema::Span*>& spans);

} // namespace tb::runtime
