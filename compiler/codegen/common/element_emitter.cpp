#include "compiler/codegen/common/element_emitter.h"

#include "compiler/codegen/common/pointwise.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tb {
namespace {

/// Up to this distance between lanes, whole vectors and shuffles are faster than a gather.
constexpr int64_t kMaxShuffledStep = 4;

/// Memory takes about as long to answer as this many elements of gathered rows take to use.
constexpr int64_t kGatheredAhead = 1024;
/// A smaller table stays in the cache.
constexpr int64_t kMinPrefetchedBytes = 1 << 20;

bool isUniform(const Point& point) {
  return llvm::all_of(point.coords, [](const Coord& coord) { return coord.isUniform(); }) &&
         (!point.position || point.position->isUniform());
}

} // namespace

Value ElementEmitter::emit(Value tensor, Point& point) {
  if (Value known = point.known.lookup(tensor))
    return known;
  Value value = compute(tensor, point);
  point.known[tensor] = value;
  return value;
}

Value ElementEmitter::emitAt(Value tensor, Coords coords, Value mask) {
  Point point{.coords = std::move(coords), .mask = mask};
  return emit(tensor, point);
}

Value ElementEmitter::compute(Value tensor, Point& point) {
  if (auto operand = dyn_cast<BlockArgument>(tensor))
    return load(operand, point);
  Operation* op = tensor.getDefiningOp();
  if (op->hasTrait<Pointwise>()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return emit(x, point); });
    return emitPointwise(code_, op, operands);
  }
  Point bounded{.position = point.position, .mask = point.mask, .lookAhead = point.lookAhead};
  for (auto [coord, size] : llvm::zip_equal(point.coords, shapeOf(tensor)))
    bounded.coords.push_back(coord.within(size));
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case([&](ConstantOp splat) {
        return code_.constant(cast<TypedAttr>(splat.getValue().getSplatValue<Attribute>()));
      })
      .Case<IotaOp, BroadcastOp, ReshapeOp, TransposeOp, ReverseOp, SliceOp, PadOp, ConcatOp,
            WindowOp, OverlapAddOp, GatherOp>(
          [&](auto typed) { return emitIndexing(typed, bounded); })
      .DefaultUnreachable("a hero's result is read away from the hero's own loop");
}

Value ElementEmitter::load(BlockArgument operand, const Point& point) {
  Value pointer = operands_[operand.getArgNumber()];
  Type element = elementType(operand);
  Coord position = point.position ? *point.position : math_.flatten(point.coords, shapeOf(operand));
  if (prefetch_ == Prefetch::Only && isa<FloatType>(element)) {
    if (!position.isScattered())
      code_.prefetch(code_.advance(pointer, element, position.base));
    return code_.zero(element);
  }
  if (position.isUniform()) {
    // A scalar load has no mask, and where all lanes are off the position may be anything.
    int64_t last = tensorType(operand).getNumElements() - 1;
    Value offset = point.mask ? code_.min(position.base, last) : position.base;
    return code_.loadScalar(code_.advance(pointer, element, offset), element);
  }
  if (position.isContiguous() && point.lookAhead != 0)
    code_.prefetch(code_.advance(pointer, element, code_.add(position.base, point.lookAhead)));
  if (position.isContiguous())
    return code_.loadVector(code_.advance(pointer, element, position.base), element, point.mask,
                            position.multiple);
  if (!position.isScattered() && position.step > 1 && position.step <= kMaxShuffledStep)
    return code_.loadStrided(code_.advance(pointer, element, position.base), element, position.step,
                             point.mask);
  return code_.gather(pointer, element, math_.value(position), point.mask);
}

/// `inside` where all the conditions hold, and `outside` elsewhere. Uniform conditions become a
/// branch and the others a mask, so `inside` never reads out of range.
Value ElementEmitter::guard(const Point& point, Type element, ArrayRef<Value> conditions,
                            Reader inside, CodeBuilder::Producer outside) {
  Value uniform;
  Value varying;
  for (Value condition : conditions) {
    Value& all = CodeBuilder::isVector(condition) ? varying : uniform;
    all = code_.both(all, condition);
  }
  auto masked = [&] {
    Value value = inside(code_.both(point.mask, varying));
    return varying ? code_.select(varying, value, outside()) : value;
  };
  if (!uniform)
    return masked();
  return code_.choose(uniform,
                      isUniform(point) ? CodeBuilder::scalarOf(element) : code_.vectorOf(element),
                      masked, outside);
}

Value ElementEmitter::emitIndexing(IotaOp op, const Point& point) {
  return code_.resize(math_.value(point.coords[op.getAxis()]), elementType(op));
}

Value ElementEmitter::emitIndexing(BroadcastOp op, const Point& point) {
  Coords coords;
  for (int64_t axis : op.getAxes())
    coords.push_back(point.coords[axis]);
  return emitAt(op.getInput(), coords, point.mask);
}

/// Maps the shortest runs of axes that hold equally many elements onto each other, so that an axis
/// that the reshape leaves alone keeps its coordinate.
Value ElementEmitter::emitIndexing(ReshapeOp op, const Point& point) {
  ArrayRef<int64_t> from = shapeOf(op);
  ArrayRef<int64_t> to = shapeOf(op.getInput());
  Point source{.position = point.position ? *point.position : math_.flatten(point.coords, from),
               .mask = point.mask,
               .lookAhead = point.lookAhead};
  ArrayRef<Coord> coords = point.coords;
  while (!to.empty()) {
    size_t fromCount = 0;
    size_t toCount = 1;
    for (int64_t fromSize = 1, toSize = to[0]; fromSize != toSize;) {
      if (fromSize < toSize)
        fromSize *= from[fromCount++];
      else
        toSize *= to[toCount++];
    }
    Coord run = math_.flatten(coords.take_front(fromCount), from.take_front(fromCount));
    source.coords.append(math_.unflatten(run, to.take_front(toCount)));
    coords = coords.drop_front(fromCount);
    from = from.drop_front(fromCount);
    to = to.drop_front(toCount);
  }
  return emit(op.getInput(), source);
}

/// Where a vector runs along the last two axes and holds the last one several times over, each
/// element of that axis gives a shorter run of its own. Returns null elsewhere.
Value ElementEmitter::emitInterleaved(TransposeOp op, const Point& point) {
  int64_t ways = shapeOf(op).back();
  if (ways == 1 || ways > kMaxShuffledStep || ways >= code_.lanes() || code_.lanes() % ways != 0 ||
      !point.position || !point.position->isContiguous() || point.position->multiple % ways != 0 ||
      point.coords.size() < 2 || !point.coords.back().isScattered() ||
      !llvm::all_of(ArrayRef(point.coords).drop_back(2), std::mem_fn(&Coord::isUniform)))
    return nullptr;
  Coords coords = point.coords;
  Coord& last = coords.back();
  Coord& run = coords[coords.size() - 2];
  run = last = math_.constant(0);
  Value offset = code_.sub(point.position->base, math_.flatten(coords, shapeOf(op)).base);
  run = {code_.divSigned(offset, ways), 1};

  SmallVector<Value> parts;
  for (int64_t way = 0; way < ways; ++way) {
    last = math_.constant(way);
    parts.push_back(emitAt(
        op, coords, code_.moveMask(point.mask, [&](int64_t lane) { return lane * ways + way; })));
  }
  return code_.interleave(parts);
}

Value ElementEmitter::emitIndexing(TransposeOp op, const Point& point) {
  if (Value value = emitInterleaved(op, point))
    return value;
  Coords coords(point.coords.size());
  for (auto [axis, source] : llvm::enumerate(op.getPermutation()))
    coords[source] = point.coords[axis];
  return emitAt(op.getInput(), coords, point.mask);
}

Value ElementEmitter::emitIndexing(ReverseOp op, const Point& point) {
  Coords coords = point.coords;
  for (int64_t axis : op.getAxes())
    coords[axis] = math_.add(math_.mul(coords[axis], -1), shapeOf(op)[axis] - 1);
  return emitAt(op.getInput(), coords, point.mask);
}

Value ElementEmitter::emitIndexing(SliceOp op, const Point& point) {
  Coords coords;
  for (auto [coord, start, stride] : llvm::zip_equal(point.coords, op.getStarts(), op.getStrides()))
    coords.push_back(math_.add(math_.mul(coord, stride), start));
  return emitAt(op.getInput(), coords, point.mask);
}

Value ElementEmitter::emitIndexing(PadOp op, const Point& point) {
  Coords coords;
  SmallVector<Value> conditions;
  for (auto [coord, start, stride, size, paddedSize] : llvm::zip_equal(
           point.coords, op.getStarts(), op.getStrides(), shapeOf(op.getInput()), shapeOf(op))) {
    Coord offset = math_.add(coord, -start);
    if (size != paddedSize) {
      if (int64_t extent = (size - 1) * stride + 1; !offset.isWithin(extent))
        conditions.push_back(math_.inRange(offset, extent));
      if (stride > 1)
        conditions.push_back(math_.inRange(math_.rem(offset, stride), 1));
    }
    coords.push_back(math_.div(offset, stride));
  }
  return guard(
      point, elementType(op), conditions,
      [&](Value mask) { return emitAt(op.getInput(), coords, mask); },
      [&] { return emitAt(op.getFill(), {}, nullptr); });
}

Value ElementEmitter::emitIndexing(ConcatOp op, const Point& point) {
  return emitPieces(op.getInputs(), op.getAxis(), point);
}

/// Tests the pieces one after another, so that the code grows linearly with their number.
Value ElementEmitter::emitPieces(ValueRange pieces, int64_t axis, const Point& point) {
  Type element = elementType(pieces.front());
  Value value = code_.zero(element);
  Coords coords = point.coords;
  for (Value piece : pieces) {
    int64_t size = shapeOf(piece)[axis];
    if (coords[axis].isWithin(size))
      return emitAt(piece, coords, point.mask);
    if (!coords[axis].isOutside(size)) {
      SmallVector<Value> conditions = {math_.inRange(coords[axis], size)};
      // A vector that runs along the axis meets only one or two pieces, and branches past the rest.
      if (int64_t reach = code_.lanes() - 1; coords[axis].isContiguous())
        conditions.push_back(code_.below(code_.add(coords[axis].base, reach), size + reach));
      value = guard(
          point, element, conditions, [&](Value mask) { return emitAt(piece, coords, mask); },
          [&] { return value; });
    }
    coords[axis] = math_.add(coords[axis], -size);
  }
  return value;
}

Value ElementEmitter::emitIndexing(WindowOp op, const Point& point) {
  Coords coords = point.coords;
  Coord* window = &coords[op.getAxis()];
  window[0] = math_.add(math_.mul(window[0], op.getStride()), window[1]);
  coords.erase(window + 1);
  return emitAt(op.getInput(), coords, point.mask);
}

/// Visits the windows that may cover the element, from the last to the first.
Value ElementEmitter::emitIndexing(OverlapAddOp op, const Point& point) {
  int64_t axis = op.getAxis();
  int64_t stride = op.getStride();
  int64_t windows = shapeOf(op.getInput())[axis];
  int64_t size = shapeOf(op.getInput())[axis + 1];
  Type element = elementType(op);
  bool uniform = isUniform(point);

  Coord last = math_.div(point.coords[axis], stride);
  Coord phase = math_.rem(point.coords[axis], stride);
  Value sum = code_.local(uniform ? code_.zero(element) : code_.spread(code_.zero(element)));
  auto total = [&] {
    return uniform ? code_.loadScalar(sum, element) : code_.loadVector(sum, element);
  };
  code_.loop(code_.index(llvm::divideCeilSigned(size, stride)), [&](Value back) {
    Coord window = math_.add(last, math_.mul({back}, -1));
    Coord offset = math_.add(phase, math_.mul({back}, stride));
    Coords coords = point.coords;
    coords[axis] = offset;
    coords.insert(coords.begin() + axis, window);
    Value term = guard(
        point, element, {math_.inRange(window, windows), math_.inRange(offset, size)},
        [&](Value mask) { return emitAt(op.getInput(), coords, mask); },
        [&] { return code_.zero(element); });
    code_.store(sum, emitCombine(code_, Combiner::Sum, total(), term));
  });
  return total();
}

/// Only for a table and indices that are in memory, and rows that the vector runs along.
void ElementEmitter::prefetchLaterRow(GatherOp op, const Point& point) {
  auto table = dyn_cast<BlockArgument>(op.getInput());
  auto indices = dyn_cast<BlockArgument>(viewedValue(op.getIndices()));
  if (!table || !indices || op.getBatchRank() != 0 ||
      byteSize(table.getType()) < kMinPrefetchedBytes)
    return;
  ArrayRef<int64_t> indexShape = shapeOf(op.getIndices());
  ArrayRef<int64_t> rowShape = shapeOf(table).drop_front();
  Coord place = math_.flatten(ArrayRef(point.coords).take_front(indexShape.size()), indexShape);
  Coord column = math_.flatten(ArrayRef(point.coords).drop_front(indexShape.size()), rowShape);
  if (!place.isUniform() || !column.isContiguous())
    return;
  int64_t rowSize = ShapedType::getNumElements(rowShape);
  Value later = code_.min(code_.add(place.base, llvm::divideCeilSigned(kGatheredAhead, rowSize)),
                          ShapedType::getNumElements(indexShape) - 1);
  Value row = code_.resize(load(indices, {.position = Coord{later}}), code_.indexType());
  code_.prefetch(code_.advance(operands_[table.getArgNumber()], elementType(table),
                               code_.add(code_.mul(row, rowSize), column.base)));
}

Value ElementEmitter::emitIndexing(GatherOp op, const Point& point) {
  if (prefetch_ == Prefetch::GatheredRows)
    prefetchLaterRow(op, point);
  ArrayRef<Coord> all = point.coords;
  size_t indexRank = shapeOf(op.getIndices()).size();
  Value row = emitAt(op.getIndices(), Coords(all.take_front(indexRank)), point.mask);
  Value inRange = code_.below(row, shapeOf(op.getInput())[op.getBatchRank()]);

  Coords coords(all.take_front(op.getBatchRank()));
  Type indexType = CodeBuilder::isVector(row) ? code_.builder().getI32Type() : code_.indexType();
  coords.push_back({code_.resize(row, indexType)});
  llvm::append_range(coords, all.drop_front(indexRank));
  return guard(
      point, elementType(op), inRange,
      [&](Value mask) { return emitAt(op.getInput(), coords, mask); },
      [&] { return code_.zero(elementType(op)); });
}

} // namespace tb
