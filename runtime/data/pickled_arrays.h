#pragma once

#include "runtime/data/pickle.h"
#include "runtime/support/tensor.h"

#include <deque>

namespace tb::runtime {

/// A pickled dictionary whose values of interest are NumPy's arrays of integers, or lists of
/// integers. Errors do not name the file.
class PickledArrays {
public:
  /// `bytes` must outlive it. Throws if the pickle names any code but NumPy's constructors.
  explicit PickledArrays(std::span<const std::byte> bytes);

  /// The result is in row-major order, and lasts as long as this object. A list becomes I64.
  TensorView at(std::string_view key);

private:
  using Object = Pickle::Object;

  TensorView arrayOf(const Object& call);
  TensorView listOf(const Object& list);
  int64_t integerOf(const Object& object) const;
  ElementType typeOf(const Object& dtype) const;
  std::string bytesOf(const Object& object) const;
  const Object& item(const Object& object, size_t place) const;
  bool calls(const Object& object, std::string_view name) const;

  Pickle pickle_;
  std::deque<std::string> buffers_;
};

} // namespace tb::runtime
