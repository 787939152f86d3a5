#include "compiler/codegen/cpu/filter_grad_tasks.h"

#include "compiler/codegen/cpu/micro_kernels.h"
#include "compiler/codegen/cpu/partial_results.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// Into how many shares to cut the pixels, where the channels give so many `blocks`. Writing its
/// partial result costs a task of 1,024 pixels a few percent. Smaller ones cost more, but less than
/// idle cores do. A power of two divides evenly among most numbers of cores.
int64_t shareCount(int64_t pixels, int64_t blocks) {
  auto shares = [&](int64_t wantedTasks, int64_t minPixels) {
    return std::clamp<uint64_t>(pixels / minPixels, 1, llvm::divideCeil(wantedTasks, blocks));
  };
  return static_cast<int64_t>(llvm::bit_floor(std::max(shares(16, 1024), shares(8, 256))));
}

} // namespace

void emitFilterGradTasks(KernelBuilder& kernel, ConvFilterGradOp op, const FilterGradSplit& split,
                         function_ref<Value(const FilterGradTask&)> multiply) {
  CodeBuilder& code = kernel.code();
  Type element = elementType(op);
  ConvGeometry conv = ConvGeometry::of(op);
  int64_t blocks = split.groups * split.inputs.count() * split.outputs.count();
  int64_t wantedShares = shareCount(conv.pixels(), blocks);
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
