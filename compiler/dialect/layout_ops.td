// The forms that contractions take in a target's layout. Programs do not contain them.

def Tb_PackedConvOp : Tb_HeroOp<"packed_conv"> {
  let summary = "`conv` with its filter laid out in panels";
  let description = [{
    The filter is [groups, panels, KH, KW, I, width]: output channel o of a group is column
    o % width of panel o / width, and columns past the last channel are ignored. The result's
    shape says how many rows and columns are computed, so `padding` is only (top, left). It may be
    negative. The operands may be results of `pair`.

    Two methods have filters of their own:

      depthwise  [1, 1, KH, KW, 1, channels]. Each channel is a group.
      winograd   [groups, panels, 4, 4, I, width], for a 3 x 3 filter g with no stride or dilation.
                 It holds G g G', and each 2 x 2 of the result is A' (filter * (B' d B)) A, summed
                 over I, for the 4 x 4 of input d under it. winograd.h has the matrices.
  }];
  let arguments = (ins Tb_TensorOf<[F32, F64, I32]>:$input, Tb_TensorOf<[F32, F64, I32]>:$filter,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$padding,
                       DefaultValuedOptionalAttr<Tb_ConvMethod, "ConvMethod::Direct">:$method);
  let assemblyFormat = [{
    `` custom<Method>($method) operands attr-dict `:` functional-type(operands, results)
  }];
}

def Tb_PairOp : Tb_Op<"pair", [Pure, Tb_Pointwise, SameTypeOperands,
                               AllShapesMatch<["low", "result"]>]> {
  let summary = "Two bf16 in the halves of an i32";
  let description = [{
    In a contraction, the product of two pairs is low * low + high * high, as an f32.
  }];
  let arguments = (ins Tb_TensorOf<[BF16]>:$low, Tb_TensorOf<[BF16]>:$high);
  let results = (outs Tb_TensorOf<[I32]>:$result);
  let assemblyFormat = "$low `,` $high attr-dict `:` type($low) `to` type($result)";
}

def Tb_LibraryConvOp : Tb_HeroOp<"library_conv"> {
  let summary = "A convolution or one of its gradients, as a GPU's library takes it";
  let description = [{
    `kind` names the result: this is `conv`, `conv_input_grad` or `conv_filter_grad`, with the same
    operands, except that the filter is [groups * O, KH, KW, I].
  }];
  let arguments = (ins Tb_ConvKind:$kind, Tb_FactorTensor:$lhs, Tb_FactorTensor:$rhs,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$padding, Tb_IntAttr:$groups);
  let assemblyFormat = "$kind operands attr-dict `:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    ::mlir::Value getInput();
    ::mlir::Value getFilter();
    ::mlir::Value getOutput();
  }];
}

def Tb_LibraryMatmulOp : Tb_HeroOp<"library_matmul"> {
  let summary = "`matmul` of operands whose last two axes may be swapped";
  let arguments = (ins Tb_FactorTensor:$lhs, Tb_FactorTensor:$rhs, UnitAttr:$transpose_lhs,
                       UnitAttr:$transpose_rhs);
}
