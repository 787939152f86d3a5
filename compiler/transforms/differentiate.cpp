// Expands each tb.gradient into the ops that compute it, by reverse-mode differentiation.
//
//   y = exp(x); gradient(sum(y), x)  =>  y = exp(x); broadcast(1) * y
//
// A walk from the output back to the inputs applies one rule of gradient_rules.cpp for each
// operand that depends on an input. The rules are naive, and leave the tidying to tb-simplify.
//
// The gradient of a loop is a loop that runs the other way, and carries the gradients of the
// carried tensors, and a sum for each value that the region takes from outside.
//
// Ensures: no gradient, stop_gradient or custom_gradient op is left. The new ops stand where the
//          gradient op stood, in the reverse order of their forward ops, with those ops' locations.

#include "compiler/dialect/locations.h"
#include "compiler/dialect/loops.h"
#include "compiler/transforms/gradient_rules.h"
#include "compiler/transforms/loop_residuals.h"
#include "compiler/transforms/passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "compiler/transforms/passes.h.inc"

namespace {

/// The operands through which a gradient may flow.
SmallVector<Value> differentiableOperands(Operation* op) {
  if (isa<StopGradientOp>(op))
    return {};
  if (isa<ScanOp>(op))
    return llvm::to_vector(inputsOf(op));
  auto custom = dyn_cast<CustomGradientOp>(op);
  return custom ? custom.getInputs() : op->getOperands();
}

/// The type in which gradients of `value` are summed.
Type sumElement(Value value) {
  return isNarrow(elementType(value)) ? Float32Type::get(value.getContext()) : elementType(value);
}

/// The expansion of one gradient op.
class BackwardPass {
public:
  explicit BackwardPass(GradientOp request) : request_(request), builder_(request) {}

  /// Replaces the op.
  LogicalResult run() {
    const Ops forward(request_->getBlock()->begin(), request_->getIterator());
    dependent_.insert_range(request_.getInputs());
    markDependent(forward);
    const TensorBuilder here(builder_, request_.getLoc());
    accumulate(here, request_.getOutput(), scaleLike(here, request_.getOutput()));
    if (failed(propagate(forward)))
      return failure();

    for (auto [input, result] : llvm::zip_equal(request_.getInputs(), request_.getResults()))
      result.replaceAllUsesWith(gradientOrZeros(here, input));
    request_.erase();
    // This replaces loops, and with them values that are keys above.
    for (auto [loop, backward] : loops_)
      supplyResiduals(loop, backward);
    return success();
  }

private:
  using Ops = llvm::iterator_range<Block::iterator>;

  /// The request's scale, or else 1, in the type of `value`.
  Value scaleLike(const TensorBuilder& b, Value value) {
    if (!request_.getScale())
      return b.splatLike(value, 1);
    return b.broadcast(b.cast(request_.getScale(), elementType(value)), shapeOf(value), {});
  }

  bool dependsOnInput(Operation* op) const {
    return llvm::any_of(differentiableOperands(op),
                        [&](Value operand) { return dependent_.contains(operand); });
  }

  /// Marks `value` if it is a float and `source` is marked. Returns whether that is news.
  bool inherit(Value value, Value source) {
    return dependent_.contains(source) && isa<FloatType>(elementType(value)) &&
           dependent_.insert(value).second;
  }

  void markDependent(Ops ops) {
    for (Operation& op : ops) {
      if (auto loop = dyn_cast<ScanOp>(op))
        markDependent(loop);
      else
        for (const Value operand : differentiableOperands(&op))
          for (const Value result : op.getResults())
            inherit(result, operand);
    }
  }

  void markDependent(ScanOp loop) {
    for (auto [argument, operand] : llvm::zip(loop.getBody()->getArguments(), loop.getOperands()))
      inherit(argument, operand);
    for (bool isNews = true; isNews;) {
      markDependent(loop.getBody()->without_terminator());
      isNews = false;
      for (auto [carried, next] : llvm::zip(loop.getCarried(), loop.getYielded()))
        isNews |= inherit(carried, next);
    }
    for (auto [result, yielded] : llvm::zip_equal(loop.getResults(), loop.getYielded()))
      inherit(result, yielded);
  }

  LogicalResult propagate(Ops forward) {
    // Listed first, since the new ops may go to the end of the range.
    const SmallVector<Operation*> ops(llvm::make_pointer_range(forward));
    for (Operation* op : llvm::reverse(ops))
      if (dependsOnInput(op) && failed(propagate(op)))
        return failure();
    return success();
  }

  LogicalResult propagate(Operation* op) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return gradients_.contains(result); }))
      return success();
    const TensorBuilder builder(builder_, markAsGradient(op->getLoc()));
    if (auto loop = dyn_cast<ScanOp>(op))
      return propagate(builder, loop);
    const Value gradient = gradients_.lookup(op->getResult(0));
    if (auto custom = dyn_cast<CustomGradientOp>(op)) {
      inlineBackward(builder, custom, gradient);
      return success();
    }

    const GradientRule rule = findGradientRule(op->getName());
    if (!rule)
      return op->emitOpError() << "has no gradient rule";
    // Weights are last among the operands. With their gradient first, its exchange starts sooner.
    for (OpOperand& operand : llvm::reverse(op->getOpOperands()))
      if (dependent_.contains(operand.get()))
        accumulate(builder, operand.get(), rule(builder, op, operand.getOperandNumber(), gradient));
    return success();
  }

  /// The values, in the region or used by it, that the results' gradients reach in some turn. The
  /// others get no zeros, which an infinite slope would turn into NaN.
  SetVector<Value> findReached(ScanOp loop) const {
    SetVector<Value> reached;
    auto reach = [&](Value value) {
      if (dependent_.contains(value))
        reached.insert(value);
    };
    for (const OpResult result : loop.getResults())
      if (const unsigned number = result.getResultNumber(); gradients_.contains(result))
        reach(number < loop.getFirsts().size() ? loop.getCarried()[number]
                                               : loop.getYielded()[number]);
    // `reached` grows on the way.
    for (size_t next = 0; next < reached.size();) {
      const Value value = reached[next++];
      if (llvm::is_contained(loop.getCarried(), value))
        reach(loop.getYielded()[cast<BlockArgument>(value).getArgNumber()]);
      else if (isInside(loop, value) && value.getDefiningOp())
        llvm::for_each(differentiableOperands(value.getDefiningOp()), reach);
    }
    return reached;
  }

  Value gradientOrZeros(const TensorBuilder& b, Value value) const {
    const Value gradient = gradients_.lookup(value);
    return gradient ? gradient : b.zerosLike(value);
  }

  LogicalResult propagate(const TensorBuilder& b, ScanOp loop) {
    if (loop.getOverRanks())
      return emitErrorAtLine(loop.getLoc())
             << "`all_gather` has no gradient; use `sum_decoded`, or `stop_gradient` on its result";
    // What the backward loop carries the gradients of: carried tensors, and then outer values.
    const SetVector<Value> reached = findReached(loop);
    SmallVector<Value> owners;
    SmallVector<Value> firsts;
    for (auto [carried, last] : llvm::zip_equal(loop.getCarried(), loop.getLasts())) {
      if (reached.contains(carried)) {
        owners.push_back(carried);
        firsts.push_back(gradientOrZeros(b, last));
      }
    }
    for (const Value value : reached) {
      if (!isInside(loop, value)) {
        owners.push_back(value);
        firsts.push_back(b.splat(tensorType(value).clone(sumElement(value)), 0));
      }
    }
    ScanOp backward = createLoop(b, loop.getLength(), !loop.getReverse(), firsts);
    FailureOr<DenseMap<Value, Value>> inTurn = propagateTurn(b, loop, backward, owners);
    if (failed(inTurn))
      return failure();

    for (auto [sequence, slice] : llvm::zip_equal(loop.getSequences(), loop.getSlices()))
      if (const Value gradient = inTurn->lookup(slice))
        stackOf(backward, gradient);
    // The loop has all its results by now, so these stay valid.
    for (auto [sequence, slice] : llvm::zip_equal(loop.getSequences(), loop.getSlices()))
      if (const Value gradient = inTurn->lookup(slice))
        accumulate(b, sequence, stackOf(backward, gradient));
    for (auto [owner, last] : llvm::zip_equal(owners, backward.getLasts()))
      accumulate(b,
                 isInside(loop, owner) ? loop.getOperand(cast<BlockArgument>(owner).getArgNumber())
                                       : owner,
                 b.cast(last, elementType(owner)));
    loops_.emplace_back(loop, backward);
    return success();
  }

  /// Fills the region of `backward`, and returns the gradients of one turn's values.
  FailureOr<DenseMap<Value, Value>> propagateTurn(const TensorBuilder& b, ScanOp loop,
                                                  ScanOp backward, ArrayRef<Value> owners) {
    const OpBuilder::InsertionGuard guard(builder_);
    Operation* yield = backward.getBody()->getTerminator();
    builder_.setInsertionPoint(yield);
    DenseMap<Value, Value> outer = std::exchange(gradients_, DenseMap<Value, Value>());
    for (auto [owner, carried] : llvm::zip_equal(owners, backward.getCarried()))
      if (isInside(loop, owner))
        accumulate(b, loop.getYielded()[cast<BlockArgument>(owner).getArgNumber()], carried);
    for (const OpResult stack : loop.getStacks())
      if (const Value gradient = outer.lookup(stack))
        accumulate(b, loop.getYielded()[stack.getResultNumber()], sliceOf(backward, gradient));
    if (failed(propagate(loop.getBody()->without_terminator())))
      return failure();

    for (auto [owner, next] : llvm::zip_equal(owners, yield->getOpOperands())) {
      const Value gradient = gradientOrZeros(b, owner);
      next.set(isInside(loop, owner) ? gradient
                                     : b.add(next.get(), b.cast(gradient, sumElement(owner))));
    }
    return std::exchange(gradients_, std::move(outer));
  }

  void inlineBackward(const TensorBuilder& builder, CustomGradientOp op, Value gradient) {
    Block* backward = op.getBody();
    IRMapping mapping;
    const bool isScaled = static_cast<bool>(request_.getScale());
    mapping.map(backward->getArgument(0),
                isScaled ? builder.div(gradient, scaleLike(builder, gradient)) : gradient);
    for (Operation& inner : backward->without_terminator())
      builder_.clone(inner, mapping);
    for (auto [input, yielded] : llvm::zip_equal(op.getInputs(), backward->back().getOperands())) {
      const Value term = mapping.lookupOrDefault(yielded);
      accumulate(builder, input, isScaled ? builder.mul(term, scaleLike(builder, term)) : term);
    }
  }

  void accumulate(const TensorBuilder& builder, Value value, Value term) {
    if (!term || !dependent_.contains(value))
      return;
    Value& total = gradients_[value];
    total = total ? add(builder, total, term) : term;
  }

  static Value add(const TensorBuilder& b, Value lhs, Value rhs) {
    const Value left = b.cast(lhs, sumElement(lhs));
    return b.cast(b.add(left, b.cast(rhs, sumElement(lhs))), elementType(lhs));
  }

  GradientOp request_;
  OpBuilder builder_;
  /// The float values that depend on an input. Only they need a gradient.
  DenseSet<Value> dependent_;
  DenseMap<Value, Value> gradients_;
  /// Each loop and its gradient, inner ones first.
  SmallVector<std::pair<ScanOp, ScanOp>> loops_;
};

/// Takes the earliest first: a later one may differentiate its expansion, and an expansion may
/// bring in more from a custom gradient.
LogicalResult expandGradients(Block& block) {
  for (auto pending = block.getOps<GradientOp>(); !pending.empty();
       pending = block.getOps<GradientOp>())
    if (failed(BackwardPass(*pending.begin()).run()))
      return failure();
  return success();
}

void removeDirectives(Block& block) {
  block.walk([](Operation* op) {
    if (!isa<StopGradientOp, CustomGradientOp>(op))
      return;
    op->getResult(0).replaceAllUsesWith(op->getOperand(0));
    op->erase();
  });
}

struct DifferentiatePass : impl::DifferentiateBase<DifferentiatePass> {
  void runOnOperation() override {
    for (Block& block : getOperation()) {
      if (failed(expandGradients(block)))
        return signalPassFailure();
      removeDirectives(block);
    }
  }
};

} // namespace
} // namespace tb
