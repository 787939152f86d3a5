// Ops that direct differentiation. None is left after `tb-differentiate`.

def Tb_GradientOp : Tb_Op<"gradient", [Pure, AttrSizedOperandSegments]> {
  let summary = "The gradient of a scalar with respect to each of `inputs`";
  let description = [{
    It is zero for an input on which `output` does not depend.

    With a `scale`, the results and every gradient on the way to them are multiplied by that scalar.
    A custom gradient, which need not be linear, still sees its own without it.
  }];
  let arguments = (ins Tb_FloatTensor:$output, Variadic<Tb_FloatTensor>:$inputs,
                       Optional<Tb_FloatTensor>:$scale);
  let results = (outs Variadic<Tb_FloatTensor>:$results);
  let assemblyFormat = [{
    $output `wrt` $inputs (`scaled_by` $scale^)? attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Tb_StopGradientOp : Tb_Op<"stop_gradient", [Pure, SameOperandsAndResultType]> {
  let summary = "The operand, as a constant to differentiation";
  let arguments = (ins Tb_Tensor:$input);
  let results = (outs Tb_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Tb_CustomGradientOp : Tb_Op<"custom_gradient",
    [RecursiveMemoryEffects, SingleBlock, AllTypesMatch<["value", "result"]>]> {
  let summary = "`value`, with a gradient of the user's own";
  let description = [{
    No gradient flows to `value`. Instead the region takes the result's gradient and yields one
    for each of `inputs`. It may use values defined before the op.
  }];
  let arguments = (ins Tb_FloatTensor:$value, Variadic<Tb_FloatTensor>:$inputs);
  let results = (outs Tb_FloatTensor:$result);
  let regions = (region SizedRegion<1>:$backward);
  let assemblyFormat = [{
    $value `:` type($value) `wrt` $inputs `:` type($inputs) attr-dict-with-keyword $backward
  }];
  let hasRegionVerifier = 1;
}

def Tb_YieldOp : Tb_Op<"yield",
    [Pure, Terminator, ParentOneOf<["CustomGradientOp", "FusionOp", "ScanOp"]>]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<Tb_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
