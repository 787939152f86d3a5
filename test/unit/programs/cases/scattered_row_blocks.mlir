// A table so large that a CPU's tasks share out its rows, with ragged rows and two chunks of
// updates. Those are gathered rows, and some of the indices miss both tables.
!ids = tensor<2x33000xi32>
!rows = tensor<2x33000x3xf32>
!table = tensor<2x23000x3xf32>
tb.variable state @source : tensor<20000x3xf32>
tb.variable state @table : !table
func.func @update() {
  %i = tb.iota {axis = 1} : !ids
  %batch = tb.iota {axis = 0} : !ids
  %square = tb.mul %i, %i : !ids
  %shifted = tb.add %square, %batch : !ids
  %modulus = tb.constant dense<23201> : !ids
  %offset = tb.constant dense<100> : !ids
  %wrapped = tb.rem %shifted, %modulus : !ids
  %ids = tb.sub %wrapped, %offset : !ids

  %source = tb.load @source : tensor<20000x3xf32>
  %rows = tb.gather %source, %i {batch_rank = 0} : (tensor<20000x3xf32>, !ids) -> !rows
  %table = tb.scatter_add %rows, %ids {batch_rank = 1} : (!rows, !ids) -> !table
  tb.store @table, %table : !table
  return
}
