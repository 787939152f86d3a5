// Loops that stay loops.

def Tb_ScanOp : Tb_Op<"scan", [RecursiveMemoryEffects, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "Runs its region `length` times, and carries tensors from each turn to the next";
  let description = [{
    Turn t counts up from 0, or with `reverse` down to 0. The region takes the carried tensors,
    which start as `firsts`, then slice t along axis 0 of each of `sequences`, and then the
    `invariants`. It yields the next carried tensors, and then any number of others.

    The results are the last carried tensors, and then a stack for each of those others, whose
    slice t is what turn t yielded.

    A loop that is `over_ranks` has a turn for each rank, in rank order. Its `length` is 1, its
    sequences come from `all_gather`, and it has no stacks.

    The region holds no collective, store or `gradient`. Until fusion it may use values defined
    before the op. From then on it is given them as `invariants`, which programs do not have.
  }];
  let arguments = (ins Variadic<Tb_Tensor>:$firsts, Variadic<Tb_Tensor>:$sequences,
                       Variadic<Tb_Tensor>:$invariants, Tb_IntAttr:$length, UnitAttr:$reverse,
                       UnitAttr:$over_ranks);
  let results = (outs Variadic<Tb_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $length (`reverse` $reverse^)? (`from` $firsts^)? (`over` $sequences^)? (`with` $invariants^)?
    attr-dict `:` functional-type(operands, results) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    // Within the region.
    ::mlir::Block::BlockArgListType getCarried();
    ::mlir::Block::BlockArgListType getSlices();
    ::mlir::OperandRange getYielded();

    ::mlir::ResultRange getLasts();
    ::mlir::ResultRange getStacks();
  }];
}
