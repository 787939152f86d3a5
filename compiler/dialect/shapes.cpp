#include "compiler/dialect/shapes.h"

namespace tb {

Dims windowShape(DimsRef input, int64_t axis, int64_t size, int64_t stride) {
  Dims shape(input);
  shape[axis] = size;
  shape.insert(shape.begin() + axis, windowCount(input[axis], size, stride));
  return shape;
}

Dims gatherShape(DimsRef input, DimsRef indices, int64_t batchRank) {
  Dims shape(indices);
  llvm::append_range(shape, input.drop_front(batchRank + 1));
  return shape;
}

Dims convShape(DimsRef input, DimsRef filter, DimsRef strides, DimsRef dilations, DimsRef padding) {
  auto length = [&](int64_t axis) {
    const int64_t padded = input[1 + axis] + padding[2 * axis] + padding[2 * axis + 1];
    return windowCount(padded, (filter[2 + axis] - 1) * dilations[axis] + 1, strides[axis]);
  };
  return {input[0], length(0), length(1), filter[0]};
}

} // namespace tb
