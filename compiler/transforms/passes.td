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

def CheckSizes : Pass<"tb-check-sizes", "::mlir::ModuleOp"> {
  let summary = "Refuses tensors with more elements than a kernel can index";
}

def Schedule : Pass<"tb-schedule", "::mlir::func::FuncOp"> {
  let summary = "Orders kernels so that little memory is live at once";
}

def BucketCollectives : Pass<"tb-bucket-collectives", "::mlir::func::FuncOp"> {
  let summary = "Groups all_reduces into buckets that start early and are waited for late";
  // The default is that of PyTorch's DistributedDataParallel.
  let options = [Option<"bucketBytes", "bucket-bytes", "int64_t", "25 << 20",
                        "A bucket is full once it holds this many bytes">];
}

def PlanMemory : Pass<"tb-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Gives every variable, literal and temporary an offset in one arena";
}
