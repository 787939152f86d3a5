// Emits `packed_conv` directly. A task takes a tile of pixels and a block of output channels:
//
//   for block of input channels:
//     fill the patch                    the ops before the hero, such as batch norm and ReLU
//     for panel of the filter:  sums += patch x panel
//   write the results from the sums     the ops after it, such as the next batch norm's statistics
//
// The patch, a panel and the sums stay in the L2 cache, so the fused ops cost no memory traffic.

#include "compiler/codegen/cpu/conv_method.h"
#include "compiler/codegen/cpu/conv_tiles.h"
#include "compiler/codegen/cpu/emitters.h"
#include "compiler/codegen/cpu/micro_kernels.h"
#include "compiler/codegen/cpu/result_writer.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// The most terms that the register tile sums in one go: taps times input channels.
constexpr int64_t kMaxDepth = 576;
constexpr int64_t kMaxInputChannels = 256;
constexpr int64_t kMaxOutputChannels = 256;
/// Larger tiles gain nothing, and a tile is one part of a fused reduction.
constexpr int64_t kMaxPixels = 256;
constexpr int64_t kWantedTasks = 32;

RegisterTile chooseTile(const CpuLevel& level, PackedConvOp op, int64_t pixels) {
  RegisterTile tile =
      tileOfWidth(level, elementBytes(elementType(op)), shapeOf(op.getFilter()).back());
  if (pixels <= kFewPixels)
    tile.rows = Blocks::atMost(pixels, tile.rows).blockSize;
  return tile;
}

int64_t outputLimit(const ConvGeometry& conv) {
  const int64_t share = conv.groups * conv.outputChannels / kWantedTasks;
  return conv.pixels() <= kFewPixels ? std::min(share, kMaxOutputChannels) : kMaxOutputChannels;
}

class ConvEmitter {
public:
  ConvEmitter(KernelBuilder& kernel, PackedConvOp op)
      : kernel_(kernel), code_(kernel.code()), op_(op), element_(elementType(op)),
        conv_(ConvGeometry::of(op)), tile_(chooseTile(kernel.level(), op, conv_.pixels())),
        inputs_(Blocks::atMost(conv_.inputChannels,
                               std::min(kMaxInputChannels, kMaxDepth / conv_.taps()), tile_.lanes)),
        outputs_(Blocks::atMost(conv_.outputChannels, outputLimit(conv_), tile_.width())),
        pixels_(PixelTiles::choose(conv_, pixelLimit(), tile_.rows)),
        patch_(conv_, pixels_, inputs_.largest()),
        sumStride_(staggeredStride(outputs_.blockSize, tile_.lanes)) {}

  void emit() {
    ResultWriter writer(kernel_, pixels_.count());
    kernel_.addPhase({pixels_.count(), conv_.groups, outputs_.count()}, [&](ArrayRef<Value> task) {
      PixelTile pixels(kernel_, pixels_, task[0]);
      Value group = task[1];
      Block outputs = kernel_.block(outputs_, task[2]);
      Value sums = multiply(pixels, group, outputs);
      writeSums(kernel_, op_, writer, task[0], pixels, group, outputs, sums, sumStride_);
    });
    writer.finish();
  }

private:
  /// As many pixels as leave half of the cache to the filter and the fused ops.
  int64_t pixelLimit() const {
    int64_t patchPixels = conv_.rows.patchStride() * conv_.columns.patchStride();
    int64_t bytes = (patchPixels * inputs_.largest() + outputs_.blockSize) * elementBytes(element_);
    return std::min(kMaxPixels, kernel_.level().cacheBytes / 2 / bytes);
  }

  /// How many taps of a row lie back to back in both the patch and the filter. Treating them as one
  /// run keeps the inner loop long when there are few channels.
  int64_t tapsPerRun() const {
    return inputs_.count() == 1 && conv_.columns.patchDilation() == 1 ? conv_.columns.taps : 1;
  }

  /// Returns the sums, as [pixel, channel].
  Value multiply(const PixelTile& pixels, Value group, const Block& outputs) {
    SmallVector<int32_t> rowOffsets = patch_.pixelOffsets();
    rowOffsets.resize(llvm::alignTo(rowOffsets.size(), tile_.rows));
    SmallVector<int32_t> runOffsets;
    for (int64_t tap = 0; tap < conv_.taps(); tap += tapsPerRun())
      runOffsets.push_back(patch_.tapOffset(tap));

    int64_t tapSize = conv_.inputChannels * tile_.width();
    Value sums = kernel_.allocateScratch(element_, std::ssize(rowOffsets) * sumStride_);
    PanelProduct product{.a = kernel_.allocateScratch(element_, patch_.size()),
                         .rowOffsets = kernel_.table(rowOffsets),
                         .rows = pixels.pixelCount(),
                         .runOffsets = kernel_.table(runOffsets),
                         .runs = code_.index(std::ssize(runOffsets)),
                         .aStepStride = code_.index(1),
                         .bRunStride = code_.index(tapsPerRun() * tapSize),
                         .cRowStride = code_.index(sumStride_)};

    Value filter = kernel_.addressOf(op_.getFilter());
    Value firstPanel = code_.mul(group, shapeOf(op_.getFilter())[1]);
    auto panelAt = [&](Value output, Value input) {
      Value panel = code_.add(firstPanel, code_.div(output, tile_.width()));
      return code_.advance(
          filter, element_,
          code_.add(code_.mul(panel, conv_.taps() * tapSize), code_.mul(input, tile_.width())));
    };
    const bool outgrowsCache = byteSize(op_.getFilter().getType()) > kernel_.level().cacheBytes;
    code_.loop(code_.index(inputs_.count()), [&](Value inputBlock) {
      Block inputs = kernel_.block(inputs_, inputBlock);
      patch_.fill(kernel_, product.a, op_.getInput(), pixels, group, inputs);
      product.steps = code_.mul(inputs.length, tapsPerRun());
      product.accumulate = code_.below(code_.index(0), inputBlock);
      code_.loop(outputs.begin, outputs.end, tile_.width(), [&](Value channel) {
        product.b = panelAt(channel, inputs.begin);
        if (Value after = code_.add(channel, tile_.width()); outgrowsCache)
          product.nextB =
              code_.select(code_.below(after, outputs.end), panelAt(after, inputs.begin),
                           panelAt(outputs.begin, inputs.end));
        product.c = code_.advance(sums, element_, code_.sub(channel, outputs.begin));
        emitPanelProduct(kernel_, tile_, elementType(op_.getInput()), product);
      });
    });
    return sums;
  }

  KernelBuilder& kernel_;
  CodeBuilder& code_;
  PackedConvOp op_;
  Type element_;
  ConvGeometry conv_;
  RegisterTile tile_;
  Blocks inputs_;
  Blocks outputs_;
  PixelTiles pixels_;
  Patch patch_;
  int64_t sumStride_;
};

} // namespace

void emitConv(KernelBuilder& kernel, PackedConvOp conv) { ConvEmitter(kernel, conv).emit(); }

} // namespace tb::cpu
