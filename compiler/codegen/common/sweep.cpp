#include "compiler/codegen/common/sweep.h"

using namespace mlir;

namespace tb {

Sweep::Sweep(ArrayRef<int64_t> shape, ArrayRef<int64_t> reducedAxes, int64_t minRun)
    : segments_(1) {
  for (auto axis = static_cast<int64_t>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) {
      bool reduced = llvm::is_contained(reducedAxes, axis);
      int64_t size = segments_.back().size();
      bool runIsFull = segments_.size() == 1 && size >= minRun;
      if (size > 1 && (runIsFull || reduced != segments_.back().reduced))
        segments_.emplace_back();
      segments_.back().reduced = reduced;
    }
    segments_.back().shape.insert(segments_.back().shape.begin(), shape[axis]);
  }
  std::ranges::reverse(segments_);
  for (const Segment& segment : ArrayRef(segments_).drop_back())
    (segment.reduced ? reducedShape_ : keptShape_).push_back(segment.size());
}

Point Sweep::rowAt(CoordMath& math, const Coord& keptRow, const Coord& reducedRow) const {
  Coords kept = math.unflatten(keptRow, keptShape_);
  Coords reduced = math.unflatten(reducedRow, reducedShape_);
  const Coord* nextKept = kept.begin();
  const Coord* nextReduced = reduced.begin();
  Coords coords;
  Coord position = math.constant(0);
  for (const Segment& segment : ArrayRef(segments_).drop_back()) {
    Coord within = segment.reduced ? *nextReduced++ : *nextKept++;
    coords.append(math.unflatten(within, segment.shape));
    position = math.add(math.mul(position, segment.size()), within);
  }
  return {coords, math.mul(position, runSize())};
}

Point Sweep::pointAt(CoordMath& math, const Point& row, const Coord& column) const {
  Point point{row.coords, math.add(row.position.value(), column)};
  point.coords.append(math.unflatten(column, segments_.back().shape));
  return point;
}

} // namespace tb
