// The constant folder and compiled code follow the interpreter where random programs do not go: to
// NaNs, infinities, poles and the ends of the integers.

#include "test/unit/programs/compiled.h"
#include "test/unit/programs/compiled_for_gpu.h"
#include "test/unit/programs/draft.h"

#include <cmath>

using namespace mlir;

namespace tb::test {
namespace {

using reference::Scalar;
using reference::Tensor;

/// All pairs of this many still make a constant that is small enough to fold.
constexpr int64_t kCount = 16;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Scalar edgeValue(Type element, int64_t number) {
  constexpr std::array<double, kCount> kReals = {
      0,  -0x1p-30, 0.5,    -0.75,  1,        -1,        2.5,        -3,
      20, -100,     0x1p31, 0x1p63, -0x1p100, kInfinity, -kInfinity, NAN};
  if (isa<FloatType>(element))
    return {.real = kReals[number]};
  const unsigned bits = element.getIntOrFloatBitWidth();
  if (bits == 1)
    return {.integer = number % 2};
  const int64_t low = llvm::minIntN(bits);
  const int64_t high = llvm::maxIntN(bits);
  const int64_t root = int64_t{1} << bits / 2;
  const std::array<int64_t, kCount> integers = {
      0, 1, -1, 2, -2, 3, 7, -7, root, -root, root + 1, high / 3, high - 1, high, low + 1, low};
  return {.integer = integers[number]};
}

/// The edge values down the rows (`axis` 0) or along the columns.
Tensor edgeGrid(Type element, int64_t axis) {
  Tensor grid(RankedTensorType::get({kCount, kCount}, element));
  reference::forEachIndex(grid.shape(),
                          [&](DimsRef i) { grid.at(i) = edgeValue(element, i[axis]); });
  return grid;
}

SmallVector<Type> elementTypes() {
  Builder types(&context());
  return {types.getF32Type(), types.getF64Type(), types.getI32Type(), types.getI64Type(),
          types.getI1Type()};
}

void keep(Draft& draft, Value value) {
  draft.output(value, value.getDefiningOp()->getName().stripDialect());
}

template <typename... Ops, typename... Values>
void keepEach(Draft& draft, Values... operands) {
  (keep(draft, draft.builder().create<Ops>(operands...)), ...);
}

void addBinaryOps(Draft& draft, Value x, Value y) {
  const Type element = elementType(x);
  for (const uint32_t predicate : llvm::seq_inclusive(0U, getMaxEnumValForPredicate()))
    keep(draft, draft.builder().compare(static_cast<Predicate>(predicate), x, y));
  if (element.isInteger(1))
    return keepEach<AndOp, OrOp>(draft, x, y);
  keepEach<AddOp, SubOp, MulOp, DivOp, MaxOp, MinOp>(draft, x, y);
  if (isa<FloatType>(element))
    return keepEach<PowOp>(draft, x, y);
  keepEach<RemOp>(draft, x, y);
  if (element.isInteger(64))
    keepEach<HashOp>(draft, x, y);
}

void addUnaryOps(Draft& draft, Value x) {
  for (const Type to : elementTypes())
    keep(draft, draft.builder().cast(x, to));
  Builder types(&context());
  for (const Type narrow : {types.getF16Type(), types.getBF16Type()})
    keep(draft, draft.builder().cast(draft.builder().cast(x, narrow), types.getF32Type()));
  if (elementType(x).isInteger(1))
    return keepEach<NotOp>(draft, x);
  keepEach<NegOp, AbsOp>(draft, x);
  if (isa<FloatType>(elementType(x)))
    keepEach<FloorOp, SqrtOp, ExpOp, LogOp, Log1pOp, SinOp, CosOp, TanhOp, ErfOp>(draft, x);
}

/// Takes the extremes and the order of every pair.
void addOrderings(Draft& draft, Value x, Value y) {
  const TensorBuilder b = draft.builder();
  for (const int64_t axis : {0, 2}) {
    Dims shape = {kCount, kCount};
    shape.insert(shape.begin() + axis, 1);
    const Value pairs = b.concat({b.reshape(x, shape), b.reshape(y, shape)}, axis);
    keep(draft, b.reduce(Combiner::Max, pairs, axis));
    keep(draft, b.reduce(Combiner::Min, pairs, axis));
  }
  const Value row = b.concat({y, x}, 1);
  keep(draft, b.create<TopKOp>(tensorType(row).clone(b.builder().getI32Type()), row));
}

/// A few units in the last place. Compiled code flushes what is smaller than a normal number.
Tolerance toleranceForOneOp(Type element) {
  if (element.isF64())
    return {.relative = 1e-15, .floor = std::numeric_limits<double>::min() / 1e-15};
  return {.relative = 5e-7, .floor = std::numeric_limits<float>::min() / 5e-7};
}

class EdgeValues : public testing::TestWithParam<int> {
protected:
  Type element() const { return elementTypes()[GetParam()]; }
  Program finish() { return draft.finish(toleranceForOneOp(element())); }

  Program everyOp() {
    const Value x = draft.input(edgeGrid(element(), 0));
    const Value y = draft.input(edgeGrid(element(), 1));
    addUnaryOps(draft, y);
    addBinaryOps(draft, x, y);
    if (!element().isInteger(1))
      addOrderings(draft, x, y);
    return finish();
  }

  Draft draft;
};

TEST_P(EdgeValues, AreFolded) {
  const Value x = draft.builder().constant(toAttribute(edgeGrid(element(), 0)));
  const Value y = draft.builder().constant(toAttribute(edgeGrid(element(), 1)));
  addUnaryOps(draft, y);
  addBinaryOps(draft, x, y);
  const Program program = finish();
  EXPECT_TRUE(agree(interpretSimplified(program), interpret(program), program.tolerance));
}

TEST_P(EdgeValues, AreCompiled) { EXPECT_TRUE(compilesCorrectly(everyOp())); }

TEST_P(EdgeValues, AreCompiledForGpu) {
  TB_SKIP_WITHOUT_CUDA();
  EXPECT_TRUE(compilesCorrectlyForGpu(everyOp()));
}

// The simplifier, the emitters and LLVM all have rules for an operand that is known.
TEST_P(EdgeValues, AreCompiledBesideAConstant) {
  const TensorBuilder b = draft.builder();
  const Value x = b.slice(draft.input(edgeGrid(element(), 1)), {1, kCount}, {0, 0});
  for (const int64_t number : {0, 2, 4, 5, 13, 15}) {
    Tensor splat(x.getType());
    llvm::fill(splat, edgeValue(element(), number));
    const Value constant = b.constant(toAttribute(splat));
    addBinaryOps(draft, x, constant);
    addBinaryOps(draft, constant, x);
  }
  EXPECT_TRUE(compilesCorrectly(finish()));
}

INSTANTIATE_TEST_SUITE_P(Type, EdgeValues, testing::Range(0, 5), [](const auto& info) {
  std::string name;
  llvm::raw_string_ostream(name) << elementTypes()[info.param];
  return name;
});

} // namespace
} // namespace tb::test
