// The rewrites of tb-simplify, by family, and what they share.

#pragma once

#include "compiler/dialect/build.h"

#include <functional>
#include <vector>

namespace tb {

/// The value of a constant op, or null.
inline mlir::DenseElementsAttr constantValue(mlir::Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? mlir::dyn_cast<mlir::DenseElementsAttr>(constant.getValue()) : nullptr;
}

/// The value of a constant op whose elements are all the same, or null.
inline mlir::DenseElementsAttr splatValue(mlir::Value value) {
  const mlir::DenseElementsAttr elements = constantValue(value);
  return elements && elements.isSplat() ? elements : nullptr;
}

/// Builds and returns a simpler value to replace an op's result, or builds nothing and returns
/// null.
using SimplifyRule = std::function<mlir::Value(mlir::Operation*, const TensorBuilder&)>;

/// The rules of one op are tried in the order in which they were added.
class SimplifyRules {
public:
  /// Adds a rule for the op that each function takes.
  template <typename... Ops>
  void add(mlir::Value (*... rules)(Ops, const TensorBuilder&)) {
    (addFor<Ops>([rules](mlir::Operation* op, const TensorBuilder& builder) {
       return rules(mlir::cast<Ops>(op), builder);
     }),
     ...);
  }

  template <typename... Ops>
  void addFor(const SimplifyRule& rule) {
    (byOp_[mlir::TypeID::get<Ops>()].push_back(rule), ...);
  }

  /// These come before an op's own rules.
  void addForPointwise(const SimplifyRule& rule) { pointwise_.push_back(rule); }

  /// What the first rule that applies gives, or null.
  mlir::Value apply(mlir::Operation* op, const TensorBuilder& builder) const;

private:
  std::vector<SimplifyRule> pointwise_;
  llvm::DenseMap<mlir::TypeID, std::vector<SimplifyRule>> byOp_;
};

void addConstantRules(SimplifyRules& rules);
void addArithmeticRules(SimplifyRules& rules);
void addIndexingRules(SimplifyRules& rules);
void addBroadcastRules(SimplifyRules& rules);
void addProductRules(SimplifyRules& rules);
void addSelectionRules(SimplifyRules& rules);

} // namespace tb
