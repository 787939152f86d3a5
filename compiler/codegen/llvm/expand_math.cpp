#include "compiler/codegen/llvm/expand_math.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tb {
namespace {

/// Rewrites the ops of the given kinds, and the ops that those become.
template <typename... Ops>
LogicalResult rewrite(ModuleOp module, RewritePatternSet patterns) {
  SmallVector<Operation*> ops;
  module.walk([&](Operation* op) {
    if (isa<Ops...>(op))
      ops.push_back(op);
  });
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps).enableFolding(false);
  return applyOpPatternsGreedily(ops, std::move(patterns), config);
}

} // namespace

LogicalResult expandMath(ModuleOp module) {
  RewritePatternSet polynomials(module.getContext());
  populateMathPolynomialApproximationPatterns(polynomials, [](StringRef) { return true; });
  if (failed(rewrite<math::ExpOp, math::LogOp, math::Log1pOp, math::TanhOp, math::ErfOp>(
          module, std::move(polynomials))))
    return failure();

  RewritePatternSet conversions(module.getContext());
  arith::populateExpandBFloat16Patterns(conversions);
  if (failed(rewrite<arith::ExtFOp, arith::TruncFOp>(module, std::move(conversions))))
    return failure();

  RewritePatternSet calls(module.getContext());
  populateMathToLibmConversionPatterns(calls);
  return rewrite<math::Log1pOp, math::ErfOp>(module, std::move(calls));
}

} // namespace tb
