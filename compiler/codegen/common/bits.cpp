#include "compiler/codegen/common/bits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tb {

Value shiftRight(CodeBuilder& code, Value bits, Value count) {
  code.match(bits, count);
  return code.create<arith::ShRUIOp>(bits, count);
}

Value shiftLeft(CodeBuilder& code, Value bits, Value count) {
  code.match(bits, count);
  return code.create<arith::ShLIOp>(bits, count);
}

Value countBits(CodeBuilder& code, Value bits) { return code.create<math::CtPopOp>(bits); }

Value lowestBit(CodeBuilder& code, Value bits) {
  return code.create<math::CountTrailingZerosOp>(bits);
}

} // namespace tb
