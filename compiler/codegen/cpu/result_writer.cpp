#include "compiler/codegen/cpu/result_writer.h"

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/pointwise.h"

using namespace mlir;

namespace tb::cpu {

ResultWriter::ResultWriter(KernelBuilder& kernel, int64_t parts) : kernel_(kernel) {
  for (auto [number, value] : llvm::enumerate(yieldedValues(kernel.fusion()))) {
    if (auto reduce = value.getDefiningOp<ReduceOp>()) {
      partials_.emplace_back(kernel, number, reduce.getCombiner(), parts);
      inputs_.push_back(reduce.getInput());
    } else {
      plain_.emplace_back(number, value);
    }
  }
}

/// Reads everything before it stores anything, since a result may overwrite an operand.
SmallVector<Value> ResultWriter::storeAndGetTerms(Point& point) {
  CodeBuilder& code = kernel_.code();
  auto terms =
      llvm::map_to_vector(inputs_, [&](Value input) { return kernel_.evaluate(input, point); });
  for (auto [number, tensor] : plain_)
    kernel_.evaluate(tensor, point);
  for (auto [number, tensor] : plain_) {
    Coord position =
        point.position ? *point.position : kernel_.math().flatten(point.coords, shapeOf(tensor));
    if (point.lookAhead != 0 && position.isContiguous())
      code.prefetch(code.advance(kernel_.result(number), elementType(tensor),
                                 code.add(position.base, point.lookAhead)));
    kernel_.store(kernel_.result(number), position, kernel_.evaluate(tensor, point), point.mask);
  }
  return terms;
}

void ResultWriter::beginColumns(Value part, const Coord& offset, const Block& columns) {
  if (partials_.empty())
    return;
  CodeBuilder& code = kernel_.code();
  accumulators_.clear();
  for (const PartialResult& partial : partials_)
    accumulators_.push_back(code.advance(partial.part(part), partial.element(), offset.base));
  kernel_.forEachVector(columns, [&](Coord column, Value mask) {
    for (auto [partial, accumulator] : llvm::zip_equal(partials_, accumulators_))
      kernel_.store(accumulator, column, emitIdentity(code, partial.combiner(), partial.element()),
                    mask);
  });
}

void ResultWriter::writeColumns(Point& point, const Coord& column) {
  for (auto [partial, accumulator, term] :
       llvm::zip_equal(partials_, accumulators_, storeAndGetTerms(point))) {
    Value total = kernel_.load(accumulator, partial.element(), column, point.mask);
    kernel_.store(accumulator, column, emitCombine(kernel_.code(), partial.combiner(), total, term),
                  point.mask);
  }
}

void ResultWriter::beginRow() {
  CodeBuilder& code = kernel_.code();
  accumulators_.clear();
  for (const PartialResult& partial : partials_)
    accumulators_.push_back(
        code.local(code.spread(emitIdentity(code, partial.combiner(), partial.element()))));
}

void ResultWriter::writeRow(Point& point) {
  CodeBuilder& code = kernel_.code();
  for (auto [partial, accumulator, term] :
       llvm::zip_equal(partials_, accumulators_, storeAndGetTerms(point))) {
    Value total = code.loadVector(accumulator, partial.element());
    code.store(accumulator,
               code.select(point.mask, emitCombine(code, partial.combiner(), total, term), total));
  }
}

void ResultWriter::endRow(Value part, const Coord& element) {
  CodeBuilder& code = kernel_.code();
  for (auto [partial, accumulator] : llvm::zip_equal(partials_, accumulators_)) {
    Value total =
        emitCombineLanes(code, partial.combiner(), code.loadVector(accumulator, partial.element()));
    kernel_.store(partial.part(part), element, total, nullptr);
  }
}

void ResultWriter::endLanes(Value part, const Coord& elements, Value mask) {
  for (auto [partial, accumulator] : llvm::zip_equal(partials_, accumulators_))
    kernel_.store(partial.part(part), elements,
                  kernel_.code().loadVector(accumulator, partial.element()), mask);
}

} // namespace tb::cpu
