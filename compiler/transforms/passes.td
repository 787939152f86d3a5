// The passes that every target shares, in the pipeline's order. Each has a file of its own name,
// which opens with what the pass needs and what it guarantees.

include "mlir/Pass/PassBase.td"

def Differentiate : Pass<"tb-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Expands tb.gradient into the ops that compute it";
}

def Simplify : Pass<"tb-simplify", "::mlir::func::FuncOp"> {
  let summary = "Folds constants, applies algebraic identities and removes repeated or unused ops";
}
