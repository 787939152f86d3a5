// More chunks of updates than a warp has threads, and whole chunks that go to one row.
!ids = tensor<70000xi32>
tb.variable state @counts : tensor<3xi32>
tb.variable state @x : !ids
func.func @update() {
  %i = tb.iota {axis = 0} : !ids
  %run = tb.constant dense<30000> : !ids
  %ids = tb.div %i, %run : !ids
  %x = tb.load @x : !ids
  %counts = tb.scatter_add %x, %ids {batch_rank = 0} : (!ids, !ids) -> tensor<3xi32>
  tb.store @counts, %counts : tensor<3xi32>
  return
}
