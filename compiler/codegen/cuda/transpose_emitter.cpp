// Emits a fusion that moves the innermost axis, such as the one that puts a filter's channels last.
//
// In a plain loop either the reads or the writes of a warp would be scattered. Here a block reads a
// tile in the operand's order into shared memory, and writes it in the result's. The result is
// seen as [outer, A, middle, B], where A is innermost in the operand, and a tile is part of A x B.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/dialect/shapes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tb::cuda {
namespace {

constexpr int64_t kTileElements = kWarpThreads * kWarpThreads;

/// The sizes of the result's axes, in the four groups.
struct Groups {
  DimsRef outer;
  DimsRef a;
  DimsRef middle;
  DimsRef b;
};

/// Nothing if the innermost axis stays. A and B grow outward over axes that stay their neighbours.
std::optional<Groups> findGroups(TransposeOp op) {
  DimsRef shape = shapeOf(op);
  DimsRef source = op.getPermutation();
  Dims axes =
      llvm::filter_to_vector<6>(allAxes(rankOf(op)), [&](int64_t axis) { return shape[axis] > 1; });
  // For each of the long axes, how many lie outside it in the operand.
  Dims order = llvm::map_to_vector<6>(axes, [&](int64_t axis) -> int64_t {
    return llvm::count_if(axes, [&](int64_t other) { return source[other] < source[axis]; });
  });
  int64_t last = std::ssize(axes) - 1;
  if (last < 0 || order.back() == last)
    return std::nullopt;
  auto startOfGroup = [&](int64_t end) {
    while (end > 0 && order[end - 1] + 1 == order[end])
      --end;
    return axes[end];
  };
  int64_t innermost = llvm::find(order, last) - order.begin();
  int64_t a = startOfGroup(innermost);
  int64_t middle = axes[innermost] + 1;
  int64_t b = startOfGroup(last);
  return Groups{shape.take_front(a), shape.slice(a, middle - a), shape.slice(middle, b - middle),
                shape.drop_front(b)};
}

class TransposeEmitter final : public Emitter {
public:
  TransposeEmitter(Value transposed, const Groups& groups)
      : transposed_(transposed), groups_(groups), sizeA_(elementCount(groups.a)),
        sizeB_(elementCount(groups.b)),
        tileB_(std::min(sizeB_, kTileElements / std::min(sizeA_, kWarpThreads))),
        tileA_(std::min(sizeA_, kTileElements / tileB_)),
        grid_{elementCount(groups.outer), llvm::divideCeilSigned(sizeA_, tileA_),
              elementCount(groups.middle), llvm::divideCeilSigned(sizeB_, tileB_)} {}

  int64_t lanes() const override { return 1; }
  SmallVector<int64_t> phaseBlocks() const override { return {elementCount(grid_)}; }

  void emit(ThreadBuilder& thread) const override {
    CodeBuilder& code = thread.code();
    Type element = elementType(transposed_);
    Coords tile = thread.math().unflatten({thread.block()}, grid_);
    Value firstA = code.mul(tile[1].base, tileA_);
    Value firstB = code.mul(tile[3].base, tileB_);
    int64_t rounds = llvm::divideCeilSigned(tileA_ * tileB_, kBlockThreads);

    // An odd stride spreads a column over all the banks.
    int64_t stride = tileA_ | 1;
    int64_t rows = llvm::divideCeilSigned(rounds * kBlockThreads, tileA_);
    Value shared = sharedMemory(code, rows * stride * elementBytes(element));
    auto slot = [&](Value a, Value b) { return Coord{code.add(code.mul(b, stride), a)}; };

    // Threads beyond the edge read the edge again, so that no branch parts the reads.
    for (int64_t round = 0; round < rounds; ++round) {
      Value i = code.add(thread.thread(), round * kBlockThreads);
      Value a = code.rem(i, tileA_);
      Value b = code.div(i, tileA_);
      Point point = pointAt(thread, tile, code.min(code.add(firstA, a), sizeA_ - 1),
                            code.min(code.add(firstB, b), sizeB_ - 1));
      thread.store(shared, slot(a, b), thread.evaluate(transposed_, point));
    }
    barrier(code);
    for (int64_t round = 0; round < rounds; ++round) {
      Value i = code.add(thread.thread(), round * kBlockThreads);
      Value a = code.div(i, tileB_);
      Value b = code.rem(i, tileB_);
      Value isInside = code.both(code.below(code.add(firstA, a), sizeA_),
                                 code.below(code.add(firstB, b), sizeB_));
      code.when(code.both(code.below(a, tileA_), isInside), [&] {
        Point point = pointAt(thread, tile, code.add(firstA, a), code.add(firstB, b));
        point.known[transposed_] = thread.load(shared, element, slot(a, b));
        thread.writeResults(point);
      });
    }
  }

private:
  Point pointAt(ThreadBuilder& thread, const Coords& tile, Value a, Value b) const {
    CoordMath& math = thread.math();
    Coords within = {tile[0], {a}, tile[2], {b}};
    Point point{.position = math.flatten(within, {grid_[0], sizeA_, grid_[2], sizeB_})};
    for (auto [coord, shape] :
         llvm::zip_equal(within, std::array{groups_.outer, groups_.a, groups_.middle, groups_.b}))
      point.coords.append(math.unflatten(coord, shape));
    return point;
  }

  Value transposed_;
  Groups groups_;
  int64_t sizeA_;
  int64_t sizeB_;
  int64_t tileB_;
  int64_t tileA_;
  Dims grid_;
};

} // namespace

std::unique_ptr<Emitter> createTransposeEmitter(FusionOp fusion) {
  // Only a transpose that is wanted at the results' own index can go through a tile.
  SetVector<Value> reached(llvm::from_range, yieldedValues(fusion));
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation* op = reached[next].getDefiningOp();
    if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
      if (std::optional<Groups> groups = findGroups(transpose))
        return std::make_unique<TransposeEmitter>(transpose, *groups);
    if (op && op->hasTrait<Pointwise>())
      reached.insert_range(op->getOperands());
  }
  return nullptr;
}

} // namespace tb::cuda
