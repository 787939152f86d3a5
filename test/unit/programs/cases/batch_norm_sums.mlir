// Sums long enough for two stages on a GPU, with a short last part, beside a plain result.
!images = tensor<6x23x21x24xf32>
!narrow = tensor<6x23x21x24xbf16>
!channels = tensor<24xf32>
tb.variable state @x : !images
tb.variable state @scale : !channels
tb.variable state @sum : !channels
tb.variable state @largest : !channels
tb.variable state @total : tensor<f32>
func.func @update() {
  %x = tb.load @x : !images
  %narrow = tb.cast %x : !images to !narrow
  %wide = tb.cast %narrow : !narrow to !images
  %scale = tb.load @scale : !channels
  %scales = tb.broadcast %scale {axes = array<i64: 3>} : (!channels) -> !images
  %y = tb.mul %wide, %scales : !images
  %sum = tb.reduce sum %y {axes = array<i64: 0, 1, 2>} : (!images) -> !channels
  %largest = tb.reduce max %y {axes = array<i64: 0, 1, 2>} : (!images) -> !channels
  %total = tb.reduce sum %x {axes = array<i64: 0, 1, 2, 3>} : (!images) -> tensor<f32>
  tb.store @x, %y : !images
  tb.store @sum, %sum : !channels
  tb.store @largest, %largest : !channels
  tb.store @total, %total : tensor<f32>
  return
}
