#include "compiler/dialect/verify.h"

using namespace mlir;

namespace tb {

LogicalResult GradientOp::verify() {
  if (failed(verify::rank(*this, "an output", getOutput(), 0)) ||
      (getScale() && failed(verify::rank(*this, "a scale", getScale(), 0))))
    return failure();
  return verify::types(*this, "results", getResultTypes(), getInputs().getTypes());
}

LogicalResult CustomGradientOp::verifyRegions() {
  return verify::region(*this, *getBody(), getType(), getInputs().getTypes());
}

} // namespace tb
