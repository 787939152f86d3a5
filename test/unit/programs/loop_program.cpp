#include "test/unit/programs/loop_program.h"

#include "compiler/dialect/loops.h"
#include "test/unit/programs/dice.h"
#include "test/unit/programs/draft.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tb::test {
namespace {

using Values = SmallVector<Value>;

/// All values have one shape, and no step lets them grow, so any can follow any other.
class LoopComposer {
public:
  explicit LoopComposer(int seed) : dice_(seed), b_(draft_.builder()) {
    real_ = dice_.chance(0.8) ? b_.builder().getF32Type() : b_.builder().getF64Type();
    // Only slices of whole vectors are used where they lie.
    shape_ = {dice_.size(9), dice_.chance(0.5) ? 4 * dice_.size(12) : dice_.size(40)};
    const Value weights = input({shape_[1], shape_[1]});
    matrix_ = b_.mul(weights, b_.splatLike(weights, 0.5 / static_cast<double>(shape_[1])));
    bias_ = input({shape_[1]});
    for (int count = 0; count < 3; ++count)
      outside_.push_back(input(shape_));
  }

  Program compose() {
    const Values results = loop(outside_, /*isInner=*/false).getResults();
    if (dice_.chance(0.6))
      storeGradients(results);
    for (const Value result : results) {
      if (shapeOf(result) == DimsRef(shape_) && dice_.chance(0.5))
        draft_.overwrite(dice_.among(outside_), result);
      else if (result == results.front() || dice_.chance(0.7))
        draft_.output(result);
    }
    return draft_.finish(toleranceForSums(real_));
  }

private:
  Value input(DimsRef shape) {
    return draft_.input(dice_.tensor(RankedTensorType::get(shape, real_)));
  }

  Values some(const Values& values, int64_t count) {
    Values chosen;
    while (std::ssize(chosen) < count)
      chosen.push_back(dice_.chance(0.4) ? values.back() : dice_.among(values));
    return chosen;
  }

  Value half(Value value) { return b_.mul(value, b_.splatLike(value, 0.5)); }

  Value step(const Values& known, bool isInner) {
    const Values x = some(known, 2);
    switch (dice_.between(0, isInner ? 6 : 7)) {
    case 0:
      return b_.create<TanhOp>(b_.add(x[0], b_.broadcast(bias_, shape_, {1})));
    case 1:
      return half(b_.mul(x[0], x[1]));
    case 2:
      return b_.create<MatmulOp>(x[0], matrix_);
    case 3:
      return half(b_.add(x[0], b_.create<MatmulOp>(x[1], b_.transpose(matrix_, {1, 0}))));
    case 4:
      return b_.create<SinOp>(b_.mul(b_.broadcast(b_.sum(x[0], {0}), shape_, {1}),
                                     b_.splatLike(x[0], 1.0 / static_cast<double>(shape_[0]))));
    case 5:
      return b_.reverse(x[0], {dice_.between(0, 1)});
    case 6:
      return half(b_.sub(x[0], b_.create<StopGradientOp>(x[1])));
    default:
      return half(b_.add(x[0], fromLoop(loop(known, /*isInner=*/true))));
    }
  }

  Value fromLoop(ScanOp inner) {
    const Value result = inner.getResult(dice_.between(0, inner.getNumResults() - 1));
    return shapeOf(result) == DimsRef(shape_) ? result : b_.create<TanhOp>(b_.sum(result, {0}));
  }

  ScanOp loop(Values known, bool isInner) {
    const int64_t length = dice_.between(1, isInner ? 3 : 5);
    const Dims stacked = {length, shape_[0], shape_[1]};
    Values sequences;
    for (int64_t left = dice_.between(0, 2); left > 0; --left)
      sequences.push_back(isInner ? b_.broadcast(dice_.among(known), stacked, {1, 2})
                                  : input(stacked));
    ScanOp op = createLoop(b_, length, dice_.chance(0.3), some(known, dice_.between(1, 3)));
    for (const Value sequence : sequences)
      sliceOf(op, sequence);
    llvm::append_range(known, op.getBody()->getArguments());

    b_.builder().setInsertionPoint(op.getBody()->getTerminator());
    for (int64_t left = dice_.between(1, 6); left > 0; --left)
      known.push_back(step(known, isInner));
    b_.builder().setInsertionPointAfter(op);
    op.getBody()->getTerminator()->setOperands(some(known, std::ssize(op.getFirsts())));
    for (const Value value : some(known, dice_.between(0, 2)))
      stackOf(op, value);
    return op;
  }

  void storeGradients(const Values& results) {
    const Values inputs(draft_.inputs());
    Value loss = b_.splat(RankedTensorType::get({}, real_), 0);
    for (const Value result : results)
      if (dice_.chance(0.7))
        loss =
            b_.add(loss, b_.sum(b_.mul(result, input(shapeOf(result))), allAxes(rankOf(result))));
    auto op = GradientOp::create(b_.builder(), b_.loc(), ValueRange(inputs).getTypes(), loss,
                                 inputs, Value());
    for (const Value gradient : op.getResults())
      draft_.output(gradient);
  }

  Dice dice_;
  Draft draft_;
  TensorBuilder b_;
  Type real_;
  Dims shape_;
  Value matrix_;
  Value bias_;
  Values outside_;
};

void unroll(ScanOp loop) {
  OpBuilder builder(loop);
  const TensorBuilder b(builder, loop.getLoc());
  Values results = loop.getFirsts();
  SmallVector<Values> stacks(loop.getStacks().size(), Values(loop.getLength()));
  for (int64_t count = 0; count < loop.getLength(); ++count) {
    const int64_t turn = loop.getReverse() ? loop.getLength() - 1 - count : count;
    IRMapping values;
    values.map(loop.getCarried(), results);
    for (auto [sequence, slice] : llvm::zip_equal(loop.getSequences(), loop.getSlices()))
      values.map(slice, b.reshape(b.slice(sequence, stackType(slice, 1).getShape(), {turn, 0, 0}),
                                  shapeOf(slice)));
    for (Operation& op : loop.getBody()->without_terminator())
      builder.clone(op, values);
    for (auto [number, yielded] : llvm::enumerate(loop.getYielded())) {
      const Value value = values.lookupOrDefault(yielded);
      if (number < results.size())
        results[number] = value;
      else
        stacks[number - results.size()][turn] = b.reshape(value, stackType(value, 1).getShape());
    }
  }
  for (const Values& slices : stacks)
    results.push_back(b.concat(slices, 0));
  loop->replaceAllUsesWith(results);
  loop.erase();
}

} // namespace

Program loopProgram(int seed) { return LoopComposer(seed).compose(); }

void unrollLoops(ModuleOp module) { module.walk(unroll); }

} // namespace tb::test
