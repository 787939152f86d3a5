// Ops that the compiler makes on the way to a schedule. Programs do not contain them.

def Tb_FusionOp : Tb_Op<"fusion", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that run as one kernel";
  let description = [{
    The region takes the operands and yields the results. Only those are held in memory: every
    other value is computed where it is needed, as a function of an index.

    On a GPU the region may instead hold only fusions, of which none reads another. That is a batch,
    and its parts run side by side in one launch.
  }];
  let arguments = (ins Variadic<Tb_Tensor>:$inputs);
  let results = (outs Variadic<Tb_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict `:` functional-type(operands, results) $region
  }];
  let hasRegionVerifier = 1;
}

// Not Pure: each copy is made for the sake of its own bytes, so none is merged with another.
def Tb_CopyOp : Tb_Op<"copy", [SameOperandsAndResultType]> {
  let summary = "The operand, at another place in memory";
  let arguments = (ins Tb_Tensor:$input);
  let results = (outs Tb_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

class Tb_InPlaceCollectiveOp<string mnemonic, Type type> : Tb_Op<mnemonic> {
  let arguments = (ins Variadic<type>:$inputs);
  let results = (outs Variadic<type>:$results);
  let assemblyFormat = "$inputs attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tb_AllReduceStartOp : Tb_InPlaceCollectiveOp<"all_reduce_start", Tb_SummandTensor> {
  let summary = "Starts to sum a bucket of tensors, of one element type, over all ranks";
  let description = [{ The results are in flight: their one use is an `all_reduce_wait`. }];
}

def Tb_AllReduceWaitOp : Tb_InPlaceCollectiveOp<"all_reduce_wait", Tb_SummandTensor> {
  let summary = "The sums that an `all_reduce_start` began";
}

def Tb_AllGatherStartOp : Tb_InPlaceCollectiveOp<"all_gather_start", Tb_PlainTensor> {
  let summary = "Starts to gather a bucket of tensors from all ranks";
  let description = [{ The results are in flight: their one use is an `all_gather_wait`. }];
}

def Tb_AllGatherWaitOp : Tb_InPlaceCollectiveOp<"all_gather_wait", Tb_PlainTensor> {
  let summary = "The results of the `all_gather`s that an `all_gather_start` began";
  let description = [{ Each turn of a loop over the ranks finds its slice in the operand's bytes. }];
}
