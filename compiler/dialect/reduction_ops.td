// Ops in which a result element depends on many operand elements. Each is the hero of its kernel.
// Builders that take no result type work it out, and need valid operands.
//
// A contraction of 16-bit floats sums in f32, and rounds once.

class Tb_HeroOp<string mnemonic> : Tb_Op<mnemonic, [Pure]> {
  let results = (outs Tb_FactorTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tb_ReduceOp : Tb_HeroOp<"reduce"> {
  let summary = "Combines the elements along `axes`, which are increasing, and drops those axes";
  let description = [{
    The order of a sum is unspecified, but fixed at compile time. `max` and `min` give NaN if any
    element is, and their gradient goes to the first extreme element in row-major order.

    `part_size`, which only a target's layout has, makes this the first of two stages. The elements
    that would be combined are cut, in row-major order, into parts of that many, and the result has
    a leading axis with an entry for each part.
  }];
  let arguments = (ins Tb_Combiner:$combiner, Tb_NumberTensor:$input, DenseI64ArrayAttr:$axes,
                       DefaultValuedOptionalAttr<Tb_IntAttr, "0">:$part_size);
  let results = (outs Tb_NumberTensor:$result);
  let builders = [OpBuilder<(ins "Combiner":$combiner, "::mlir::Value":$input,
                                 "::llvm::ArrayRef<int64_t>":$axes, CArg<"int64_t", "0">:$partSize)>];
  let assemblyFormat = "$combiner $input attr-dict `:` functional-type(operands, results)";
}

def Tb_ScatterAddOp : Tb_HeroOp<"scatter_add"> {
  let summary = "Sums rows into a tensor of zeros, by index";
  let description = [{
    The adjoint of `gather`: `updates` is [B..., J..., R...], `indices` [B..., J...] and the result
    [B..., N, R...]. Rows are added in order. One whose index is outside [0, N) is dropped.
  }];
  let arguments = (ins Tb_NumberTensor:$updates, Tb_IntTensor:$indices, Tb_IntAttr:$batch_rank);
  let results = (outs Tb_NumberTensor:$result);
}

def Tb_TopKOp : Tb_HeroOp<"top_k"> {
  let summary = "The indices of the k largest elements along the last axis";
  let description = [{
    k is the size of the result's last axis. The largest comes first, equal elements keep their
    order, and a NaN is larger than any number.
  }];
  let arguments = (ins Tb_NumberTensor:$input);
  let results = (outs Tb_TensorOf<[I32]>:$result);
}

def Tb_MatmulOp : Tb_HeroOp<"matmul"> {
  let summary = "[B..., M, K] times [B..., K, N] gives [B..., M, N]";
  let arguments = (ins Tb_FactorTensor:$lhs, Tb_FactorTensor:$rhs);
  let builders = [OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs)>];
}

// A convolution and its two gradients share their attributes, and relate the same three shapes:
// input [N, H, W, groups * I], filter [groups * O, I, KH, KW] and output [N, OH, OW, groups * O].
// `strides` and `dilations` are (rows, columns); `padding` is (top, bottom, left, right).
class Tb_ConvolutionOp<string mnemonic, dag tensors> : Tb_HeroOp<mnemonic> {
  let arguments = !con(tensors, (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                                     DenseI64ArrayAttr:$padding, Tb_IntAttr:$groups));
}

def Tb_ConvOp : Tb_ConvolutionOp<"conv", (ins Tb_FactorTensor:$input, Tb_FactorTensor:$filter)> {
  let summary = "Two-dimensional cross-correlation";
  let description = [{
    output[n, y, x, g * O + o] is the sum over i, p and q of filter[g * O + o, i, p, q] times
    input[n, y * strides[0] + p * dilations[0] - top, x * strides[1] + q * dilations[1] - left,
    g * I + i], where the input is zero outside its bounds. Padding is not negative, and
    OH = (H + top + bottom - (KH - 1) * dilations[0] - 1) / strides[0] + 1.
  }];
}

def Tb_ConvInputGradOp
    : Tb_ConvolutionOp<"conv_input_grad", (ins Tb_FactorTensor:$output, Tb_FactorTensor:$filter)> {
  let summary = "The adjoint of `conv` in its input; also a transposed convolution";
}

def Tb_FactorsOrPairs : Tb_TensorOf<[F16, BF16, F32, F64, I32]>;

def Tb_ConvFilterGradOp : Tb_ConvolutionOp<"conv_filter_grad",
    (ins Tb_FactorsOrPairs:$input, Tb_FactorsOrPairs:$output)> {
  let summary = "The adjoint of `conv` in its filter";
  let description = [{ In a CPU's layout the operands may be results of `pair`. }];
}
