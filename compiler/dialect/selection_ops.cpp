#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {

LogicalResult LargestOp::verify() {
  if (failed(verify::rank(*this, "an operand", getInput(), 1)) ||
      failed(verify::rank(*this, "a result", getResult(), 1)))
    return failure();
  const int64_t k = shapeOf(getResult()).front();
  if (const int64_t size = shapeOf(getInput()).front(); k > size)
    return emitOpError() << "takes " << k << " of " << size << " elements";
  return success();
}

LogicalResult AddAtOp::verify() {
  return success(succeeded(verify::rank(*this, "a base", getBase(), 1)) &&
                 succeeded(verify::rank(*this, "indices", getIndices(), 1)) &&
                 succeeded(verify::shape(*this, "values", getValues(), shapeOf(getIndices()))) &&
                 succeeded(verify::shape(*this, "a result", getResult(), shapeOf(getBase()))) &&
                 succeeded(verify::resultElements(*this, {getBase(), getValues()})));
}

} // namespace tb
