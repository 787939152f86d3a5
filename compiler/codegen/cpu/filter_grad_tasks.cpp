#include "compiler/codegen/cpu/filter_grad_tasks.h"

#include "compiler/codegen/cpu/micro_kernels.h"
#include "compiler/codegen/cpu/partial_results.h"

using namespace mlir;

namespace tb::cpu {
namespace {

constexpr int64_t kWantedTasks = 16;
/// With fewer pixels than this, writing a partial result would cost a task more than a few percent.
constexpr int64_t kMinPixelsPerShare = 1024;

} // namespace

void emitFilterGradTasks(KernelBuilder& kernel, ConvFilterGradOp op, const FilterGradSplit& split,
                         function_ref<Value(const FilterGradTask&)> multiply) {
  CodeBuilder& code = kernel.code();
  Type element = elementType(op);
  ConvGeometry conv = ConvGeometry::of(op);
  int64_t blocks = split.groups * split.inputs.count() * split.outputs.count();
  int64_t wantedShares = std::clamp<int64_t>(conv.pixels() / kMinPixelsPerShare, 1,
                                             llvm::divideCeilSigned(kWantedTasks, blocks));
  Blocks shares = Blocks::atMost(split.tiles, llvm::divideCeilSigned(split.tiles, wantedShares));

  PartialResult result(kernel, 0, Combiner::Sum, shares.count());
  kernel.addPhase({shares.count(), split.groups, split.outputs.count(), split.inputs.count()},
                  [&](ArrayRef<Value> index) {
                    FilterGradTask task{kernel.block(shares, index[0]), index[1],
                                        kernel.block(split.inputs, index[3]),
                                        kernel.block(split.outputs, index[2])};
                    Value sums = multiply(task);

                    int64_t filterRow = conv.inputChannels * conv.taps();
                    Value firstOutput =
                        code.add(code.mul(task.group, split.outputs.size), task.outputs.begin);
                    Value corner = code.add(code.mul(firstOutput, filterRow),
                                            code.mul(task.inputs.begin, conv.taps()));
                    emitMatrixTranspose(kernel, element,
                                        {.from = sums,
                                         .fromRowStride = code.index(split.sumStride),
                                         .rows = code.mul(task.inputs.length, conv.taps()),
                                         .columns = task.outputs.length,
                                         .to = code.advance(result.part(index[0]), element, corner),
                                         .toRowStride = code.index(filterRow)});
                  });
  PartialResult::combine(kernel, result);
}

} // namespace tb::cpu
