// `largest` and `add_at` agree with the interpreter, on vectors that lead down each of their paths.

#include "test/unit/programs/compiled.h"
#include "test/unit/programs/compiled_for_gpu.h"
#include "test/unit/programs/dice.h"
#include "test/unit/programs/draft.h"

#include <cmath>

using namespace mlir;

namespace tb::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// More than one task's or one block's share, and ragged.
constexpr int64_t kLong = 132'001;

using Element = double (*)(Dice& dice, int64_t index);

double spread(Dice& dice, int64_t) {
  return std::ldexp(static_cast<double>(dice.between(-(1 << 23), 1 << 23)),
                    static_cast<int>(dice.between(-30, -20)));
}

/// Their keys differ only in the last digits.
double crowded(Dice& dice, int64_t) {
  return 1 + std::ldexp(static_cast<double>(dice.between(0, 300)), -23);
}

double mostlyZeros(Dice& dice, int64_t index) {
  return dice.chance(0.05) ? spread(dice, index) : 0;
}

double mostlyExcluded(Dice& dice, int64_t index) {
  return dice.chance(0.05) ? spread(dice, index) : -kInfinity;
}

double allExcluded(Dice&, int64_t) { return -kInfinity; }

double edges(Dice& dice, int64_t) {
  return dice.among<double>({0.0, -0.0, 1, -1, 0x1p127, -0x1p127, kInfinity, -kInfinity, NAN});
}

/// Large just where a CPU takes its sample from 4,096 elements, so that its first sweep falls
/// short.
double misleading(Dice& dice, int64_t index) {
  const bool isSampled = index % 16 == (index / 16 * 0x9E3779B1 >> 16) % 16;
  return isSampled ? 64.0 + static_cast<double>(index) : spread(dice, index);
}

struct Vector {
  const char* name;
  Element element;
  int64_t size;
  std::vector<int64_t> ks;
  /// Whether the stand-ins, which are slow, run it too.
  bool isForGpu = true;
};

const Vector kVectors[] = {
    {"One", spread, 1, {1}},
    {"Short", spread, 13, {1, 5, 13}},
    {"Spread", spread, 3001, {30, 3000}},
    {"Crowded", crowded, 1024, {333}},
    {"MostlyZeros", mostlyZeros, 2000, {10, 600}},
    {"MostlyExcluded", mostlyExcluded, 1000, {20, 200}},
    {"AllExcluded", allExcluded, 100, {7}},
    {"Edges", edges, 500, {10, 100, 300, 490}},
    {"Misleading", misleading, 4096, {1000}},
    {"LongAndSpread", spread, 3 * kLong, {1320, kLong}, false},
    {"LongAndMostlyZeros", mostlyZeros, kLong, {100'000}, false},
    {"LongAndMostlyExcluded", mostlyExcluded, kLong, {kLong / 10}, false},
    {"LongAndCrowded", crowded, kLong, {20'000}, false},
};

Program programOf(const Vector& vector) {
  Draft draft;
  Dice dice(vector.size);
  const TensorBuilder b = draft.builder();
  reference::Tensor elements(RankedTensorType::get(vector.size, b.builder().getF32Type()));
  for (const int64_t index : llvm::seq(vector.size))
    elements[index].real = vector.element(dice, index);
  const Value x = draft.input(elements);
  for (const int64_t k : vector.ks) {
    const Value indices =
        b.create<LargestOp>(RankedTensorType::get(k, b.builder().getI32Type()), x);
    draft.output(indices, "indices");
    const Value base = draft.input(dice.tensor(x.getType()));
    const Value values = draft.input(dice.tensor(tensorType(x).clone(k)));
    // In place, and from an expression.
    if (k == vector.ks.front())
      draft.overwrite(base, b.create<AddAtOp>(x.getType(), base, indices, values));
    else
      draft.output(b.create<AddAtOp>(x.getType(), b.reverse(base, {0}), indices, b.neg(values)));
  }
  return draft.finish(toleranceForSums(elementType(x)));
}

using Selection = testing::TestWithParam<Vector>;

TEST_P(Selection, CompilesCorrectly) { EXPECT_TRUE(compilesCorrectly(programOf(GetParam()))); }

INSTANTIATE_TEST_SUITE_P(Vector, Selection, testing::ValuesIn(kVectors),
                         [](const auto& info) { return info.param.name; });

using GpuSelection = testing::TestWithParam<Vector>;

TEST_P(GpuSelection, CompilesCorrectly) {
  TB_SKIP_WITHOUT_CUDA();
  EXPECT_TRUE(compilesCorrectlyForGpu(programOf(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(
    Vector, GpuSelection,
    testing::ValuesIn(llvm::filter_to_vector<0>(kVectors, std::mem_fn(&Vector::isForGpu))),
    [](const auto& info) { return info.param.name; });

} // namespace
} // namespace tb::test
