#include "compiler/codegen/common/selection.h"

#include "compiler/codegen/common/pointwise.h"

using namespace mlir;

namespace tb {

Value emitOrderKey(CodeBuilder& code, Value number) {
  constexpr int64_t kSignBit = int64_t{1} << 31;
  // Adding zero gives both zeros one sign.
  Value plain = emitCombine(code, Combiner::Sum, number, code.zero(code.builder().getF32Type()));
  Value bits = code.reinterpret(plain, code.typeLike(plain, code.builder().getI32Type()));
  Value highest = code.integerLike(bits, -1);
  Value key =
      code.select(code.below(bits, kSignBit), code.add(bits, kSignBit), code.sub(highest, bits));
  return code.select(emitCompare(code, Predicate::Ne, number, number), highest, key);
}

Value emitCountBelow(CodeBuilder& code, int64_t count, Value bound, function_ref<Value(Value)> at) {
  Type index = code.indexType();
  Value low = code.local(code.index(0));
  Value high = code.local(code.index(count));
  code.repeat([&] {
    Value begin = code.loadScalar(low, index);
    Value end = code.loadScalar(high, index);
    Value middle = code.div(code.add(begin, end), 2);
    Value isBelow = emitCompare(code, Predicate::Lt, code.resize(at(middle), index), bound);
    begin = code.select(isBelow, code.add(middle, 1), begin);
    end = code.select(isBelow, end, middle);
    code.store(low, begin);
    code.store(high, end);
    return code.below(begin, end);
  });
  return code.loadScalar(low, index);
}

} // namespace tb
