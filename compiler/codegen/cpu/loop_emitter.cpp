// Emits loops and reductions, which share one nest:
//
//   for kept row:  for reduced row:  for vector of the run:  write the results
//
// The run is the innermost few axes, all kept or all reduced, so it is contiguous in memory. The
// rows are the other axes. If the run is kept, its lanes are separate sums (a column reduction);
// if not, they are combined at the end of each kept row. A task takes a block of each loop.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cpu/emitters.h"
#include "compiler/codegen/cpu/result_writer.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// The most terms that one f32 accumulator takes, which bounds its rounding error.
constexpr int64_t kTermsPerPart = 128;
/// Equal terms, such as a pool's gradient, all round the same way, and a few parts are too few for
/// that to average out. So a short sum down the rows gets shorter parts, which there cost little.
constexpr int64_t kWantedParts = 64;
constexpr int64_t kMinTermsPerPart = 16;

/// Neighbouring axes that are all kept or all reduced.
struct Segment {
  SmallVector<int64_t> shape;
  bool reduced = false;

  int64_t size() const { return ShapedType::getNumElements(shape); }
};

/// Whether any op needs more of an index than its row-major position.
bool needsCoordinates(FusionOp fusion) {
  return llvm::any_of(*fusion.getBody(), [](Operation& op) {
    if (auto broadcast = dyn_cast<BroadcastOp>(op))
      return tensorType(broadcast.getInput()).getNumElements() > 1;
    return op.hasTrait<Indexing>() && !isa<ReshapeOp>(op);
  });
}

/// Cuts the axes into segments, of which the last is the run. That grows only until it has
/// `minRun` elements, because coordinates that wrap within a vector lead to gathers.
SmallVector<Segment> cutIntoSegments(ArrayRef<int64_t> shape, ArrayRef<int64_t> reducedAxes,
                                     int64_t minRun) {
  SmallVector<Segment> segments(1);
  for (auto axis = static_cast<int64_t>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) {
      bool reduced = llvm::is_contained(reducedAxes, axis);
      int64_t size = segments.back().size();
      bool runIsFull = segments.size() == 1 && size >= minRun;
      if (size > 1 && (runIsFull || reduced != segments.back().reduced))
        segments.emplace_back();
      segments.back().reduced = reduced;
    }
    segments.back().shape.insert(segments.back().shape.begin(), shape[axis]);
  }
  std::ranges::reverse(segments);
  return segments;
}

class LoopEmitter {
public:
  LoopEmitter(KernelBuilder& kernel, ReduceOp reduce) : kernel_(kernel), math_(kernel.math()) {
    int64_t lanes = kernel.code().lanes();
    ArrayRef<int64_t> shape = shapeOf(reduce ? reduce.getInput() : kernel.fusion().getResult(0));
    int64_t minRun =
        needsCoordinates(kernel.fusion()) ? lanes / 2 : ShapedType::getNumElements(shape);
    segments_ = cutIntoSegments(shape, reduce ? reduce.getAxes() : ArrayRef<int64_t>(), minRun);
    for (const Segment& segment : ArrayRef(segments_).drop_back())
      (segment.reduced ? reducedShape_ : keptShape_).push_back(segment.size());

    int64_t reducedRows = ShapedType::getNumElements(reducedShape_);
    int64_t rowsPerPart = kTermsPerPart;
    if (run().reduced) {
      columns_ = Blocks::atMost(run().size(), kTermsPerPart * lanes, lanes);
      rowsPerPart /= llvm::divideCeilSigned(columns_.blockSize, lanes);
    } else {
      rowsPerPart = std::clamp(reducedRows / kWantedParts, kMinTermsPerPart, kTermsPerPart);
      columns_ = Blocks::atMost(run().size(), kElementsPerTask / std::min(reducedRows, rowsPerPart),
                                lanes);
    }
    reducedRows_ = Blocks::atMost(reducedRows, rowsPerPart);
    keptRows_ = Blocks::atMost(ShapedType::getNumElements(keptShape_),
                               kElementsPerTask / (columns_.blockSize * reducedRows_.blockSize));
  }

  void emit() {
    CodeBuilder& code = kernel_.code();
    int64_t columnParts = run().reduced ? columns_.count() : 1;
    ResultWriter writer(kernel_, reducedRows_.count() * columnParts);
    kernel_.addPhase(
        {keptRows_.count(), reducedRows_.count(), columns_.count()}, [&](ArrayRef<Value> task) {
          Block reducedRows = kernel_.block(reducedRows_, task[1]);
          Block columns = kernel_.block(columns_, task[2]);
          kernel_.forEach(kernel_.block(keptRows_, task[0]), [&](Value keptRow) {
            if (run().reduced) {
              writer.beginRow();
              sweep(keptRow, reducedRows, columns,
                    [&](Point& point, Coord) { writer.writeRow(point); });
              writer.endRow(code.add(code.mul(task[1], columnParts), task[2]), {keptRow});
            } else {
              writer.beginColumns(task[1], math_.mul({keptRow}, run().size()), columns);
              sweep(keptRow, reducedRows, columns,
                    [&](Point& point, Coord column) { writer.writeColumns(point, column); });
            }
          });
        });
    writer.finish();
  }

private:
  const Segment& run() const { return segments_.back(); }

  void sweep(Value keptRow, const Block& reducedRows, const Block& columns,
             function_ref<void(Point&, Coord column)> visit) {
    Coords kept = math_.unflatten({keptRow}, keptShape_);
    kernel_.forEach(reducedRows, [&](Value reducedRow) {
      Coords reduced = math_.unflatten({reducedRow}, reducedShape_);
      Coords rowCoords;
      Coord rowPosition = math_.constant(0);
      const Coord* nextKept = kept.begin();
      const Coord* nextReduced = reduced.begin();
      for (const Segment& segment : ArrayRef(segments_).drop_back()) {
        Coord within = segment.reduced ? *nextReduced++ : *nextKept++;
        rowCoords.append(math_.unflatten(within, segment.shape));
        rowPosition = math_.add(math_.mul(rowPosition, segment.size()), within);
      }
      rowPosition = math_.mul(rowPosition, run().size());
      kernel_.forEachVector(columns, [&](Coord column, Value mask) {
        Point point{rowCoords, math_.add(rowPosition, column), mask};
        point.coords.append(math_.unflatten(column, run().shape));
        visit(point, column);
      });
    });
  }

  KernelBuilder& kernel_;
  CoordMath& math_;
  SmallVector<Segment> segments_;
  // The sizes of the segments before the run.
  SmallVector<int64_t> keptShape_;
  SmallVector<int64_t> reducedShape_;
  Blocks keptRows_;
  Blocks reducedRows_;
  Blocks columns_;
};

} // namespace

void emitLoop(KernelBuilder& kernel, ReduceOp reduce) { LoopEmitter(kernel, reduce).emit(); }

} // namespace tb::cpu
