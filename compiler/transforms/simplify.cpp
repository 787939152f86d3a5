// Folds constants, applies algebraic identities, and removes repeated and unused ops.
//
//   sum(-(g * broadcast(s)))  =>  -(sum(g) * s)
//
// Library code and gradient rules are written for clarity, and this pass makes them cheap. The
// rewrite above, say, lets batch norm's backward pass share one sum between the bias and the mean.
// The rules are in the simplify_*.cpp files.
//
// Requires: tb-differentiate has run, since a rewrite may change which op a gradient op refers to.
// Ensures:  integers and booleans are unchanged. A float may be rounded differently, and a zero may
//           change sign, but x * 0 and x - x stay, since they tell whether x is finite. Ops keep
//           their order, except that constants come first. No collective is merged or dropped.

#include "compiler/transforms/passes.h"
#include "compiler/transforms/simplify_rules.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_SIMPLIFY
#include "compiler/transforms/passes.h.inc"

Value SimplifyRules::apply(Operation* op, const TensorBuilder& builder) const {
  auto applyFirst = [&](ArrayRef<SimplifyRule> rules) {
    for (const SimplifyRule& rule : rules)
      if (const Value simpler = rule(op, builder))
        return simpler;
    return Value();
  };
  if (const Value simpler = op->hasTrait<Pointwise>() ? applyFirst(pointwise_) : Value())
    return simpler;
  const auto own = byOp_.find(op->getName().getTypeID());
  return own == byOp_.end() ? Value() : applyFirst(own->second);
}

namespace {

class ApplyRules : public RewritePattern {
public:
  explicit ApplyRules(MLIRContext* context) : RewritePattern(MatchAnyOpTypeTag(), 1, context) {
    addConstantRules(rules_);
    addBroadcastRules(rules_);
    addArithmeticRules(rules_);
    addIndexingRules(rules_);
    addProductRules(rules_);
    addSelectionRules(rules_);
  }

  LogicalResult matchAndRewrite(Operation* op, PatternRewriter& rewriter) const override {
    const Value simpler = rules_.apply(op, TensorBuilder(rewriter, op->getLoc()));
    if (!simpler)
      return failure();
    rewriter.replaceOp(op, simpler);
    return success();
  }

private:
  SimplifyRules rules_;
};

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  LogicalResult initialize(MLIRContext* context) override {
    patterns_ = RewritePatternSet(context, std::make_unique<ApplyRules>(context));
    return success();
  }

  void runOnOperation() override {
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal().setRegionSimplificationLevel(
        GreedySimplifyRegionLevel::Disabled);
    IRRewriter rewriter(&getContext());
    // Merging equal values lets more rules apply. Stopping short of a fixed point does no harm.
    for (bool merged = true; merged;) {
      std::ignore = applyPatternsGreedily(getOperation(), patterns_, config);
      DominanceInfo dominance;
      merged = false;
      eliminateCommonSubExpressions(rewriter, dominance, getOperation(), &merged);
    }
  }

private:
  FrozenRewritePatternSet patterns_;
};

} // namespace
} // namespace tb
