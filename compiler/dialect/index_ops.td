// Ops that move elements. Builders that take no result type work it out, and need valid operands.

class Tb_IndexOp<string mnemonic> : Tb_Op<mnemonic, [Pure, Tb_Indexing]> {
  let results = (outs Tb_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tb_IotaOp : Tb_IndexOp<"iota"> {
  let summary = "Each element is its own index along `axis`";
  let arguments = (ins Tb_IntAttr:$axis);
  let results = (outs Tb_IntTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tb_BroadcastOp : Tb_IndexOp<"broadcast"> {
  let summary = "Repeats the operand along new axes";
  let description = [{
    Operand axis i becomes result axis `axes[i]`, with the same size. `axes` is increasing.
  }];
  let arguments = (ins Tb_Tensor:$input, DenseI64ArrayAttr:$axes);
}

def Tb_ReshapeOp : Tb_IndexOp<"reshape"> {
  let summary = "The same elements, in the same row-major order, in another shape";
  let arguments = (ins Tb_Tensor:$input);
}

def Tb_TransposeOp : Tb_IndexOp<"transpose"> {
  let summary = "Result axis i is operand axis `permutation[i]`";
  let arguments = (ins Tb_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "::llvm::ArrayRef<int64_t>":$permutation)>];
}

def Tb_ReverseOp : Tb_IndexOp<"reverse"> {
  let summary = "Reverses the order along each of `axes`, which are increasing";
  let arguments = (ins Tb_Tensor:$input, DenseI64ArrayAttr:$axes);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "::llvm::ArrayRef<int64_t>":$axes)>];
}

def Tb_SliceOp : Tb_IndexOp<"slice"> {
  let summary = "result[i] = input[starts + i * strides]";
  let description = [{ Strides are positive, and every index lies inside the operand. }];
  let arguments = (ins Tb_Tensor:$input, DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$strides);
}

def Tb_PadOp : Tb_IndexOp<"pad"> {
  let summary = "result[starts + i * strides] = input[i], and the scalar `fill` elsewhere";
  let description = [{
    The adjoint of `slice`. Strides are positive, and every index lies inside the result.
  }];
  let arguments = (ins Tb_Tensor:$input, Tb_Tensor:$fill, DenseI64ArrayAttr:$starts,
                       DenseI64ArrayAttr:$strides);
}

def Tb_ConcatOp : Tb_IndexOp<"concat"> {
  let summary = "Joins tensors that differ only along `axis`";
  let arguments = (ins Variadic<Tb_Tensor>:$inputs, Tb_IntAttr:$axis);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$inputs, "int64_t":$axis)>];
}

def Tb_WindowOp : Tb_IndexOp<"window"> {
  let summary = "Splits an axis into windows that may overlap";
  let description = [{
    result[..., w, k, ...] = input[..., w * stride + k, ...] for k < `size`. An axis of length L
    gives (L - size) / stride + 1 windows. Pooling is a reduction over k.
  }];
  let arguments = (ins Tb_Tensor:$input, Tb_IntAttr:$axis, Tb_IntAttr:$size, Tb_IntAttr:$stride);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "int64_t":$axis, "int64_t":$size,
                                 "int64_t":$stride)>];
}

def Tb_OverlapAddOp : Tb_IndexOp<"overlap_add"> {
  let summary = "Sums windows back into one axis";
  let description = [{
    The adjoint of `window`: result[..., i, ...] is the sum of input[..., w, k, ...] over
    w * stride + k = i. The operand has the shape that `window` would give the result.
  }];
  let arguments = (ins Tb_NumberTensor:$input, Tb_IntAttr:$axis, Tb_IntAttr:$stride);
}

def Tb_GatherOp : Tb_IndexOp<"gather"> {
  let summary = "Picks rows by index";
  let description = [{
    With `input` [B..., N, R...] and `indices` [B..., J...], where B is `batch_rank` axes,
    result[b..., j..., r...] = input[b..., indices[b..., j...], r...]. An index outside [0, N)
    gives zero.
  }];
  let arguments = (ins Tb_Tensor:$input, Tb_IntTensor:$indices, Tb_IntAttr:$batch_rank);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "::mlir::Value":$indices,
                                 "int64_t":$batchRank)>];
}
