// Emits a fusion with no hero. Neighbouring threads take neighbouring vectors of the results.
//
// In a large kernel a thread takes a few vectors that differ only along the first axis, which is
// mostly the batch. They share the other coordinates, and so whatever is read for each channel.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cuda/emitters.h"

using namespace mlir;

namespace tb::cuda {
namespace {

class LoopEmitter final : public Emitter {
public:
  LoopEmitter(FusionOp fusion, const GpuLevel& level)
      : shape_(shapeOf(fusion.getResult(0))), elements_(ShapedType::getNumElements(shape_)),
        firstAxis_(llvm::find_if(shape_, [](int64_t size) { return size > 1; }) - shape_.begin()),
        lanes_(chooseLanes(fusion, needsCoordinates(fusion) ? innermostSize(shape_) : elements_)),
        copies_(vectorsInFlight(fusion)) {
    while (copies_ > 1 && (blocks() < level.blocksToFill || elements_ % (copies_ * lanes_) != 0 ||
                           shape_[firstAxis_] % copies_ != 0))
      copies_ /= 2;
  }

  int64_t lanes() const override { return lanes_; }
  SmallVector<int64_t> phaseBlocks() const override { return {blocks()}; }

  void emit(ThreadBuilder& thread) const override {
    CoordMath& math = thread.math();
    Value number = thread.threadInGrid();
    thread.code().when(thread.code().below(number, threads()), [&] {
      Coord first = thread.vectorAt(number);
      SmallVector<Point, 4> points = {{math.unflatten(first, shape_), first}};
      for (int64_t copy = 1; copy < copies_; ++copy) {
        Point point{points.front().coords, math.add(first, copy * (elements_ / copies_))};
        Coord& coord = point.coords[firstAxis_];
        coord = math.add(coord, copy * (shape_[firstAxis_] / copies_));
        points.push_back(point);
      }
      thread.writeResults(points);
    });
  }

private:
  int64_t blocks() const { return llvm::divideCeilSigned(threads(), kBlockThreads); }
  int64_t threads() const { return elements_ / (lanes_ * copies_); }

  ArrayRef<int64_t> shape_;
  int64_t elements_;
  /// The first that is longer than 1.
  int64_t firstAxis_;
  int64_t lanes_;
  int64_t copies_;
};

} // namespace

std::unique_ptr<Emitter> createLoopEmitter(FusionOp fusion, const GpuLevel& level) {
  return std::make_unique<LoopEmitter>(fusion, level);
}

} // namespace tb::cuda
