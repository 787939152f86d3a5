#include "test/unit/programs/random_program.h"

#include "test/unit/programs/steps.h"

using namespace mlir;

namespace tb::test {
namespace {

constexpr int64_t kMaxRank = 6;

constexpr Step kHeroSteps[] = {reduce, reduce, normalize, pool, scatterAdd, topK, matmul, convolve};

/// A program is built around one step, on a tensor that is often large enough for several tiles.
struct Theme {
  /// Null for a plain loop.
  Step hero;
  int64_t minRank;
  int64_t maxRank;
};

constexpr Theme kThemes[] = {
    {nullptr, 1, 4},   {convolve, 4, 4}, {reduce, 1, 4},     {matmul, 2, 4},   {convolve, 4, 4},
    {normalize, 2, 4}, {topK, 2, 3},     {scatterAdd, 1, 4}, {convolve, 4, 4}, {pool, 2, 4}};

constexpr Theme kMixedThemes[] = {{convolve, 4, 4}, {matmul, 2, 4},    {nullptr, 1, 4},
                                  {convolve, 4, 4}, {normalize, 2, 4}, {matmul, 2, 3},
                                  {convolve, 4, 4}, {pool, 2, 4}};

class Composer {
public:
  Composer(int seed, int64_t maxElements)
      : a_{Dice(seed), maxElements}, dice_(a_.dice), b_(a_.draft.builder()) {
    a_.real = dice_.chance(0.8) ? b_.builder().getF32Type() : b_.builder().getF64Type();
    a_.takesGradient = dice_.chance(0.4);
  }

  /// Without a gradient, whose roundings would not be those of exact numbers.
  Composer& inMixedPrecision(Type narrow) {
    narrow_ = narrow;
    a_.real = b_.builder().getF32Type();
    a_.takesGradient = false;
    return *this;
  }

  Program around(const Theme& theme) {
    const int64_t rank = dice_.between(theme.minRank, theme.maxRank);
    const int64_t elements =
        dice_.chance(narrow_ ? 0.3 : 0.6) ? dice_.between(20'000, 100'000) : 20 * dice_.size(1000);
    const bool needsFloats = theme.hero == matmul || theme.hero == convolve;
    Dims shape = dice_.shape(rank, elements);
    // Many pixels with few channels, or a few long rows, are split in other ways.
    if (rank > 1 && dice_.chance(0.4)) {
      const int64_t last = theme.hero == convolve ? dice_.size(24) : dice_.between(17, 5000);
      shape = dice_.shape(rank - 1, elements / last + 1);
      shape.push_back(last);
    }
    start(shape, needsFloats || dice_.chance(0.8) ? a_.real : a_.integer());
    repeat(0, 2, [&] { takeLightStep(); });
    // The steps so far may have left a value that the hero cannot take.
    if (theme.hero && !take(theme.hero)) {
      a_.history.push_back(a_.history.front());
      take(theme.hero);
    }
    repeat(theme.hero ? 0 : 2, 3, [&] { takeLightStep(); });
    if (dice_.chance(0.4))
      take(dice_.among<Step>({reduce, normalize, theme.hero ? theme.hero : pool}));
    return finish();
  }

  Program wandering(int64_t steps) {
    const int64_t rank = dice_.between(0, 4);
    start(dice_.shape(rank, dice_.size(a_.maxElements / 4)),
          dice_.chance(0.8) ? a_.real : a_.integer());
    repeat(steps / 3, steps, [&] {
      if (dice_.chance(0.1))
        branch();
      if (dice_.chance(0.2))
        takeAnyOf(kHeroSteps);
      else
        takeAnyOf(dice_.chance(0.5) ? pointwiseSteps() : indexingSteps());
    });
    return finish();
  }

private:
  Value current() const { return a_.history.back(); }
  void start(DimsRef shape, Type element) { a_.history.push_back(a_.input(shape, element)); }

  void repeat(int64_t least, int64_t most, function_ref<void()> action) {
    for (int64_t left = dice_.between(least, most); left > 0; --left)
      action();
  }

  bool take(Step step) {
    const Value result = step(a_, current());
    if (!result || result == current() || rankOf(result) > kMaxRank ||
        elementCount(shapeOf(result)) > a_.maxElements)
      return false;
    a_.history.push_back(a_.tamed(result));
    return true;
  }

  /// Gives up after a few tries, since no step of a family may apply.
  void takeAnyOf(ArrayRef<Step> steps) {
    for (int tries = 0; tries < 8; ++tries)
      if (take(dice_.among(steps)))
        return;
  }

  void takeLightStep() { takeAnyOf(dice_.chance(0.7) ? pointwiseSteps() : indexingSteps()); }

  /// Keeps the current value as a result, and goes on from an earlier one.
  void branch() {
    results_.push_back(current());
    a_.history.push_back(dice_.among(a_.history));
  }

  /// Often in place: over an input of the same type, which other ops may still read.
  void store(Value value) {
    const auto same = llvm::filter_to_vector(
        a_.draft.inputs(), [&](Value input) { return input.getType() == value.getType(); });
    if (!same.empty() && dice_.chance(0.6))
      a_.draft.overwrite(dice_.among(same), value);
    else
      a_.draft.output(value);
  }

  /// Differentiates a weighted sum of the results, and stores gradients or updated inputs.
  void storeGradients() {
    SmallVector<Value> inputs(a_.draft.inputs());
    llvm::erase_if(inputs, [&](Value input) { return !isFloat(input) || dice_.chance(0.1); });
    if (inputs.empty())
      return;
    Value loss = b_.splat(RankedTensorType::get({}, a_.real), 0);
    for (const Value result : llvm::make_filter_range(results_, isFloat)) {
      const Value weighted = b_.mul(result, a_.input(shapeOf(result), elementType(result)));
      loss = b_.add(loss, b_.cast(b_.sum(weighted, allAxes(rankOf(result))), a_.real));
    }
    auto op = GradientOp::create(b_.builder(), b_.loc(), ValueRange(inputs).getTypes(), loss,
                                 inputs, Value());
    for (auto [input, gradient] : llvm::zip_equal(inputs, op.getResults())) {
      if (dice_.chance(0.5))
        a_.draft.overwrite(input, b_.sub(input, gradient));
      else
        store(gradient);
    }
  }

  Program finish() {
    results_.push_back(current());
    for (const Value value : a_.history)
      if (dice_.chance(0.2))
        results_.push_back(value);
    if (a_.takesGradient)
      storeGradients();
    for (const Value result : results_)
      store(result);
    if (narrow_)
      a_.draft.narrowExactOps(narrow_);
    return a_.draft.finish(toleranceForSums(a_.real));
  }

  Author a_;
  Dice& dice_;
  TensorBuilder b_;
  SmallVector<Value> results_;
  Type narrow_;
};

} // namespace

Program randomProgram(int seed) {
  if (seed % 3 == 0)
    return Composer(seed, 10'000).wandering(12);
  return Composer(seed, 200'000).around(kThemes[seed % std::size(kThemes)]);
}

Program mixedRandomProgram(int seed) {
  Builder types(&context());
  const Type narrow = seed % 3 == 0 ? types.getF16Type() : types.getBF16Type();
  return Composer(seed, 200'000)
      .inMixedPrecision(narrow)
      .around(kMixedThemes[seed % std::size(kMixedThemes)]);
}

Program tinyRandomProgram(int seed) { return Composer(seed, 200).wandering(15); }

int seedCount(int usual) {
  const char* asked = std::getenv("TB_SEEDS");
  return asked ? std::stoi(asked) : usual;
}

} // namespace tb::test
