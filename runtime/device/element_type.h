#pragma once

#include "runtime/artifact/schema_generated.h"

#include <cstdint>

namespace tb::runtime {

/// Calls `function.operator()<T>()`, where `T` is the C++ type that stores an element of `dtype`.
/// That is a type which a variable can have.
template <typename Function>
auto withElementType(schema::DType dtype, Function function) {
  switch (dtype) {
  case schema::DType::F32:
    return function.template operator()<float>();
  case schema::DType::F64:
    return function.template operator()<double>();
  case schema::DType::I32:
    return function.template operator()<int32_t>();
  case schema::DType::I64:
    return function.template operator()<int64_t>();
  case schema::DType::Bool:
    return function.template operator()<uint8_t>();
  case schema::DType::F16:
  case schema::DType::BF16:
    break;
  }
  __builtin_unreachable();
}

} // namespace tb::runtime
