// Emits loops and reductions, which share the nest of a `Sweep`. A task takes a block of each loop.
//
// If the run is kept, its lanes are separate sums (a column reduction); if not, they are combined
// at the end of each kept row.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/common/sweep.h"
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
/// A reduction over a few rows, such as a pool's window, is unrolled up to this many ops.
constexpr int64_t kMaxUnrolledOps = 200;

Sweep sweepOf(KernelBuilder& kernel, ReduceOp reduce) {
  ArrayRef<int64_t> shape = shapeOf(reduce ? reduce.getInput() : kernel.fusion().getResult(0));
  int64_t minRun = needsCoordinates(kernel.fusion()) ? kernel.code().lanes() / 2
                                                     : ShapedType::getNumElements(shape);
  return {shape, reduce ? reduce.getAxes() : ArrayRef<int64_t>(), minRun};
}

class LoopEmitter {
public:
  LoopEmitter(KernelBuilder& kernel, ReduceOp reduce)
      : kernel_(kernel), math_(kernel.math()), sweep_(sweepOf(kernel, reduce)) {
    int64_t lanes = kernel.code().lanes();
    int64_t reducedRows = sweep_.reducedRows();
    int64_t rowsPerPart = kTermsPerPart;
    if (sweep_.runIsReduced()) {
      columns_ = Blocks::atMost(sweep_.runSize(), kTermsPerPart * lanes, lanes);
      rowsPerPart /= llvm::divideCeilSigned(columns_.blockSize, lanes);
    } else {
      rowsPerPart = std::clamp(reducedRows / kWantedParts, kMinTermsPerPart, kTermsPerPart);
      columns_ = Blocks::atMost(sweep_.runSize(),
                                kElementsPerTask / std::min(reducedRows, rowsPerPart), lanes);
    }
    reducedRows_ = Blocks::atMost(reducedRows, rowsPerPart);
    keptRows_ = Blocks::atMost(sweep_.keptRows(),
                               kElementsPerTask / (columns_.blockSize * reducedRows_.blockSize));
  }

  void emit() {
    CodeBuilder& code = kernel_.code();
    int64_t columnParts = sweep_.runIsReduced() ? columns_.count() : 1;
    ResultWriter writer(kernel_, reducedRows_.count() * columnParts);
    kernel_.addPhase(
        {keptRows_.count(), reducedRows_.count(), columns_.count()}, [&](ArrayRef<Value> task) {
          Block reducedRows = kernel_.block(reducedRows_, task[1]);
          Block columns = kernel_.block(columns_, task[2]);
          kernel_.forEach(kernel_.block(keptRows_, task[0]), [&](Value keptRow) {
            if (sweep_.runIsReduced()) {
              writer.beginRow();
              sweep(keptRow, reducedRows, columns,
                    [&](Point& point, Coord) { writer.writeRow(point); });
              writer.endRow(code.add(code.mul(task[1], columnParts), task[2]), {keptRow});
            } else if (isUnrolled()) {
              reduceInRegisters(writer, keptRow, columns);
            } else {
              writer.beginColumns(task[1], math_.mul({keptRow}, sweep_.runSize()), columns);
              sweep(keptRow, reducedRows, columns,
                    [&](Point& point, Coord column) { writer.writeColumns(point, column); });
            }
          });
        });
    writer.finish();
  }

private:
  bool isUnrolled() const {
    auto ops = std::ssize(kernel_.fusion().getBody()->getOperations());
    return sweep_.reducedRows() > 1 && reducedRows_.count() == 1 && sweep_.runSize() > 1 &&
           sweep_.reducedRows() * ops <= kMaxUnrolledOps;
  }

  void reduceInRegisters(ResultWriter& writer, Value keptRow, const Block& columns) {
    kernel_.forEachVector(columns, [&](Coord column, Value mask) {
      writer.beginRow();
      for (int64_t reducedRow = 0; reducedRow < sweep_.reducedRows(); ++reducedRow) {
        Point point = sweep_.pointAt(
            math_, sweep_.rowAt(math_, {keptRow}, math_.constant(reducedRow)), column);
        point.mask = mask;
        writer.writeRow(point);
      }
      writer.endLanes(kernel_.code().index(0),
                      math_.add(math_.mul({keptRow}, sweep_.runSize()), column), mask);
    });
  }

  void sweep(Value keptRow, const Block& reducedRows, const Block& columns,
             function_ref<void(Point&, Coord column)> visit) {
    kernel_.forEach(reducedRows, [&](Value reducedRow) {
      Point row = sweep_.rowAt(math_, {keptRow}, {reducedRow});
      kernel_.forEachVector(columns, [&](Coord column, Value mask) {
        Point point = sweep_.pointAt(math_, row, column);
        point.mask = mask;
        visit(point, column);
      });
    });
  }

  KernelBuilder& kernel_;
  CoordMath& math_;
  Sweep sweep_;
  Blocks keptRows_;
  Blocks reducedRows_;
  Blocks columns_;
};

} // namespace

void emitLoop(KernelBuilder& kernel, ReduceOp reduce) { LoopEmitter(kernel, reduce).emit(); }

} // namespace tb::cpu
