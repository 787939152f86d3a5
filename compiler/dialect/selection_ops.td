// Ops that choose elements of a long vector, and that put them back. Both keep the indices in
// increasing order, which takes no sorting and lets a kernel find its share by bisection.

def Tb_LargestOp : Tb_HeroOp<"largest"> {
  let summary = "The indices, in increasing order, of the k largest elements of a vector";
  let description = [{
    k is the size of the result. Of equal elements the first are chosen, and a NaN is larger than
    any number. Minus infinity is never chosen: if fewer than k elements are left, the result is
    filled up with the operand's size.
  }];
  let arguments = (ins Tb_TensorOf<[F32]>:$input);
  let results = (outs Tb_TensorOf<[I32]>:$result);
}

def Tb_AddAtOp : Tb_HeroOp<"add_at"> {
  let summary = "The vector `base`, with values[j] added to its element indices[j]";
  let description = [{
    The indices must not decrease, and only those outside the vector, which are dropped, may repeat.
    Otherwise it is unspecified which of the values are added.
  }];
  let arguments = (ins Tb_NumberTensor:$base, Tb_TensorOf<[I32]>:$indices, Tb_NumberTensor:$values);
  let results = (outs Tb_NumberTensor:$result);
}
