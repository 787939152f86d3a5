// The passes that every target shares, in the pipeline's order. Each has a file of its own name,
// which opens with what the pass needs and what it guarantees.

include "mlir/Pass/PassBase.td"

def Differentiate : Pass<"tb-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Expands tb.gradient into the ops that compute it";
}

def Simplify : Pass<"tb-simplify", "::mlir::func::FuncOp"> {
  let summary = "Folds constants, applies algebraic identities and removes repeated or unused ops";
}

def CpuLayout : Pass<"tb-cpu-layout", "::mlir::func::FuncOp"> {
  let summary = "Rewrites contractions as convolutions with packed filters";
  let options = [Option<"vectorBytes", "vector-bytes", "int64_t", "32", "32 for AVX2, 64 for AVX-512">];
}

def Fuse : Pass<"tb-fuse", "::mlir::func::FuncOp"> {
  let summary = "Groups all computation into kernels";
}
