// Top-k with a residual, on a vector that is too long for one block of a GPU. A maximum stands for
// the sum, whose rounding would decide the ties.
!dense = tensor<66001xf32>
!values = tensor<700xf32>
!indices = tensor<700xi32>
tb.variable state @residual : !dense
tb.variable state @gradient : !dense
tb.variable state @values : !values
func.func @update() {
  %residual = tb.load @residual : !dense
  %gradient = tb.load @gradient : !dense
  %x = tb.max %residual, %gradient : !dense
  %size = tb.abs %x : !dense
  %indices = tb.largest %size : (!dense) -> !indices
  %values = tb.gather %x, %indices {batch_rank = 0} : (!dense, !indices) -> !values
  %minus = tb.neg %values : !values
  %rest = tb.add_at %x, %indices, %minus : (!dense, !indices, !values) -> !dense
  tb.store @values, %values : !values
  tb.store @residual, %rest : !dense
  return
}
