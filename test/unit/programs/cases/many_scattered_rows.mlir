// So many updates that a GPU sorts them, in chunks of which the last is short. The two that are
// alike share their launches, with each other and with a kernel of one phase. Squares modulo 340,
// less 20, leave some rows empty and miss the table at both ends.
!ids = tensor<2x4500xi64>
!rows = tensor<2x4500x2xf32>
!table = tensor<2x300x2xf32>
tb.variable state @a : !rows
tb.variable state @b : !rows
tb.variable state @from_a : !table
tb.variable state @from_b : !table
tb.variable state @other : tensor<7xf32>
func.func @update() {
  %i = tb.iota {axis = 1} : !ids
  %batch = tb.iota {axis = 0} : !ids
  %square = tb.mul %i, %i : !ids
  %shifted = tb.add %square, %batch : !ids
  %modulus = tb.constant dense<340> : !ids
  %offset = tb.constant dense<20> : !ids
  %wrapped = tb.rem %shifted, %modulus : !ids
  %ids = tb.sub %wrapped, %offset : !ids

  %a = tb.load @a : !rows
  %from_a = tb.scatter_add %a, %ids {batch_rank = 1} : (!rows, !ids) -> !table
  tb.store @from_a, %from_a : !table
  %b = tb.load @b : !rows
  %from_b = tb.scatter_add %b, %ids {batch_rank = 1} : (!rows, !ids) -> !table
  tb.store @from_b, %from_b : !table
  %other = tb.load @other : tensor<7xf32>
  %negated = tb.neg %other : tensor<7xf32>
  tb.store @other, %negated : tensor<7xf32>
  return
}
