// Expands each tb.gradient into the ops that compute it, by reverse-mode differentiation.
//
//   y = exp(x); gradient(sum(y), x)  =>  y = exp(x); broadcast(1) * y
//
// A walk from the output back to the inputs applies one rule of gradient_rules.cpp for each
// operand that depends on an input. The rules are naive, and leave the tidying to tb-simplify.
//
// Ensures: no gradient, stop_gradient or custom_gradient op is left. The new ops stand where the
//          gradient op stood, in the reverse order of their forward ops, with those ops' locations.

#include "compiler/dialect/locations.h"
#include "compiler/transforms/gradient_rules.h"
#include "compiler/transforms/passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "compiler/transforms/passes.h.inc"

namespace {

/// The operands through which a gradient may flow.
ValueRange differentiableOperands(Operation* op) {
  if (isa<StopGradientOp>(op))
    return {};
  auto custom = dyn_cast<CustomGradientOp>(op);
  return custom ? custom.getInputs() : op->getOperands();
}

/// The expansion of one gradient op.
class BackwardPass {
public:
  explicit BackwardPass(GradientOp request) : request_(request), builder_(request) {}

  /// Replaces the op.
  LogicalResult run() {
    const SmallVector<Operation*> forward = findDependentOps();
    const TensorBuilder here(builder_, request_.getLoc());
    accumulate(here, request_.getOutput(), scaleLike(here, request_.getOutput()));
    for (Operation* op : llvm::reverse(forward))
      if (failed(propagate(op)))
        return failure();

    for (auto [input, result] : llvm::zip_equal(request_.getInputs(), request_.getResults())) {
      const Value gradient = gradients_.lookup(input);
      result.replaceAllUsesWith(gradient ? gradient : here.zerosLike(input));
    }
    request_.erase();
    return success();
  }

private:
  /// The request's scale, or else 1, in the type of `value`.
  Value scaleLike(const TensorBuilder& b, Value value) {
    if (!request_.getScale())
      return b.splatLike(value, 1);
    return b.broadcast(b.cast(request_.getScale(), elementType(value)), shapeOf(value), {});
  }

  /// Fills `dependent_`, and returns the ops that added to it, in order.
  SmallVector<Operation*> findDependentOps() {
    dependent_.insert_range(request_.getInputs());
    SmallVector<Operation*> ops;
    for (Operation& op : llvm::make_range(request_->getBlock()->begin(), request_->getIterator())) {
      if (llvm::none_of(differentiableOperands(&op),
                        [&](Value operand) { return dependent_.contains(operand); }))
        continue;
      ops.push_back(&op);
      for (const Value result : op.getResults())
        if (isa<FloatType>(getElementTypeOrSelf(result)))
          dependent_.insert(result);
    }
    return ops;
  }

  LogicalResult propagate(Operation* op) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return gradients_.contains(result); }))
      return success();
    const TensorBuilder builder(builder_, markAsGradient(op->getLoc()));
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
    const Type element = elementType(lhs);
    const Type wide = isNarrow(element) ? b.builder().getF32Type() : element;
    const Value left = b.cast(lhs, wide);
    return b.cast(b.add(left, b.cast(rhs, wide)), element);
  }

  GradientOp request_;
  OpBuilder builder_;
  /// The float values that depend on an input. Only they need a gradient.
  DenseSet<Value> dependent_;
  DenseMap<Value, Value> gradients_;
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
  for (Operation& op : llvm::make_early_inc_range(block)) {
    if (!isa<StopGradientOp, CustomGradientOp>(op))
      continue;
    op.getResult(0).replaceAllUsesWith(op.getOperand(0));
    op.erase();
  }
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
