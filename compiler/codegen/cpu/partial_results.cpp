#include "compiler/codegen/cpu/partial_results.h"

#include "compiler/codegen/common/pointwise.h"

using namespace mlir;

namespace tb::cpu {

PartialResult::PartialResult(KernelBuilder& kernel, unsigned result, Combiner combiner,
                             int64_t parts)
    : kernel_(&kernel), result_(result), combiner_(combiner), parts_(parts),
      element_(elementType(kernel.fusion().getResult(result))),
      size_(tensorType(kernel.fusion().getResult(result)).getNumElements()) {
  if (parts > 1)
    workspaceOffset_ = kernel.reserveWorkspace(element_, parts * size_);
}

Value PartialResult::part(Value number) const {
  if (parts_ == 1)
    return kernel_->result(result_);
  CodeBuilder& code = kernel_->code();
  return code.advance(kernel_->workspace(workspaceOffset_), element_, code.mul(number, size_));
}

void PartialResult::combineAt(const Coord& at, Value mask) const {
  CodeBuilder& code = kernel_->code();
  // There may be thousands of parts, and adding them in f64 costs next to nothing.
  Type wide =
      element_.isF32() && combiner_ == Combiner::Sum ? code.builder().getF64Type() : element_;
  Value identity = emitIdentity(code, combiner_, wide);
  Value total = code.local(at.isUniform() ? identity : code.spread(identity));
  auto current = [&] {
    return at.isUniform() ? code.loadScalar(total, wide) : code.loadVector(total, wide);
  };
  code.loop(code.index(parts_), [&](Value number) {
    Value term = emitCast(code, kernel_->load(part(number), element_, at, mask), wide);
    code.store(total, emitCombine(code, combiner_, current(), term));
  });
  kernel_->store(kernel_->result(result_), at, emitCast(code, current(), element_), mask);
}

void PartialResult::combine(KernelBuilder& kernel, ArrayRef<PartialResult> results) {
  if (results.empty() || results.front().parts_ == 1)
    return;
  Blocks columns = Blocks::atMost(results.front().size_, kElementsPerTask / results.front().parts_,
                                  kernel.code().lanes());
  kernel.addPhase({columns.count()}, [&](ArrayRef<Value> task) {
    kernel.forEachVector(kernel.block(columns, task[0]), [&](Coord at, Value mask) {
      for (const PartialResult& result : results)
        result.combineAt(at, mask);
    });
  });
}

} // namespace tb::cpu
