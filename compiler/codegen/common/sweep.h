// The index space of a loop or a reduction, as three nested loops:
//
//   for kept row:  for reduced row:  for column of the run
//
// The run is the innermost few axes, all kept or all reduced, so it is contiguous in memory. The
// rows are the other axes.

#pragma once

#include "compiler/codegen/common/element_emitter.h"

namespace tb {

class Sweep {
public:
  /// The run grows only until it has `minRun` elements, because coordinates that wrap within a
  /// vector lead to gathers.
  Sweep(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> reducedAxes, int64_t minRun);

  int64_t keptRows() const { return mlir::ShapedType::getNumElements(keptShape_); }
  int64_t reducedRows() const { return mlir::ShapedType::getNumElements(reducedShape_); }
  int64_t runSize() const { return segments_.back().size(); }
  bool runIsReduced() const { return segments_.back().reduced; }

  /// The start of a row, without the run's coordinates.
  Point rowAt(CoordMath& math, const Coord& keptRow, const Coord& reducedRow) const;
  Point pointAt(CoordMath& math, const Point& row, const Coord& column) const;

private:
  /// Neighbouring axes that are all kept or all reduced.
  struct Segment {
    llvm::SmallVector<int64_t> shape;
    bool reduced = false;

    int64_t size() const { return mlir::ShapedType::getNumElements(shape); }
  };

  /// The last is the run.
  llvm::SmallVector<Segment> segments_;
  // The sizes of the segments before the run.
  llvm::SmallVector<int64_t> keptShape_;
  llvm::SmallVector<int64_t> reducedShape_;
};

} // namespace tb
