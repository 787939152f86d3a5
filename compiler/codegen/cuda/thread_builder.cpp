#include "compiler/codegen/cuda/thread_builder.h"

#include "compiler/codegen/common/fusion_analysis.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace tb::cuda {
namespace {

/// Four streams of 16 bytes from each of a multiprocessor's threads cover the memory's latency even
/// where registers leave room for only a quarter of the threads.
constexpr int64_t kLoadsInFlight = 4;
/// Copies of a longer body would cost more in registers and compile time than they gain.
constexpr size_t kMaxCopiedOps = 64;

} // namespace

int64_t chooseLanes(FusionOp fusion, int64_t run) {
  bool hasNarrow = llvm::any_of(llvm::concat<Value>(fusion.getOperands(), fusion.getResults()),
                                [](Value value) { return isNarrow(elementType(value)); });
  return std::gcd(run, hasNarrow ? kMaxLanes : kMaxLanes / 2);
}

int64_t vectorsInFlight(FusionOp fusion) {
  auto elements = [](Value value) { return tensorType(value).getNumElements(); };
  int64_t largest = 1;
  for (Value operand : fusion.getInputs())
    largest = std::max(largest, elements(operand));
  int64_t streams = llvm::count_if(fusion.getInputs(),
                                   [&](Value operand) { return 4 * elements(operand) >= largest; });
  if (streams >= kLoadsInFlight || fusion.getBody()->getOperations().size() > kMaxCopiedOps)
    return 1;
  return streams > 1 ? kLoadsInFlight / 2 : kLoadsInFlight;
}

ThreadBuilder::ThreadBuilder(CodeBuilder& kernel, FusionOp fusion, int64_t lanes, size_t phase,
                             Value block, ArrayRef<Value> pointers)
    : code_(kernel.loc(), lanes, kIndexBits), math_(code_), fusion_(fusion), phase_(phase),
      block_(block), pointers_(pointers), operandCount_(fusion.getNumOperands()) {
  code_.builder().restoreInsertionPoint(kernel.builder().saveInsertionPoint());
}

Coord ThreadBuilder::vectorAt(Value number) {
  int64_t lanes = code_.lanes();
  return {code_.mul(number, lanes), lanes > 1 ? 1 : 0, lanes};
}

Value ThreadBuilder::evaluate(Value tensor, Point& point) {
  return ElementEmitter(code_, pointers_).emit(tensor, point);
}

void ThreadBuilder::writeResults(MutableArrayRef<Point> points) {
  for (Point& point : points)
    for (Value tensor : yieldedValues(fusion_)) {
      auto reduce = tensor.getDefiningOp<ReduceOp>();
      evaluate(reduce ? reduce.getInput() : tensor, point);
    }
  for (Point& point : points)
    for (auto [number, tensor] : llvm::enumerate(yieldedValues(fusion_)))
      if (!tensor.getDefiningOp<ReduceOp>())
        store(result(number), point.position.value(), evaluate(tensor, point));
}

Value ThreadBuilder::load(Value pointer, Type element, const Coord& at) {
  Value address = code_.advance(pointer, element, at.base);
  return at.isUniform() ? code_.loadScalar(address, element)
                        : code_.loadVector(address, element, nullptr, at.multiple);
}

void ThreadBuilder::store(Value pointer, const Coord& at, Value value) {
  Value address = code_.advance(pointer, getElementTypeOrSelf(value), at.base);
  code_.store(address, at.isUniform() ? value : code_.spread(value), nullptr, at.multiple);
}

Value ThreadBuilder::get(const Variable& variable) {
  auto vector = dyn_cast<VectorType>(variable.type);
  return vector ? code_.loadVector(variable.address, vector.getElementType())
                : code_.loadScalar(variable.address, variable.type);
}

} // namespace tb::cuda
