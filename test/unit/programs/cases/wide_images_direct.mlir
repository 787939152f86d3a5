// Several tiles across an image, of which the last is short and would read past the edge.
!x = tensor<2x6x527x3xf32>
!w = tensor<5x3x3x3xf32>
!y = tensor<2x6x263x5xf32>
!channels = tensor<5xf32>
tb.variable state @x : !x
tb.variable state @w : !w
tb.variable state @y : !y
tb.variable state @sum : !channels
func.func @update() {
  %x = tb.load @x : !x
  %w = tb.load @w : !w
  %dy = tb.load @y : !y
  %y = tb.conv %x, %w {strides = array<i64: 1, 2>, dilations = array<i64: 1, 1>,
                       padding = array<i64: 1, 1, 0, 0>, groups = 1} : (!x, !w) -> !y
  %z = tb.mul %y, %dy : !y
  %sum = tb.reduce sum %z {axes = array<i64: 0, 1, 2>} : (!y) -> !channels
  %loss = tb.reduce sum %sum {axes = array<i64: 0>} : (!channels) -> tensor<f32>
  %dx, %dw = tb.gradient %loss wrt %x, %w : (tensor<f32>, !x, !w) -> (!x, !w)
  tb.store @x, %dx : !x
  tb.store @w, %dw : !w
  tb.store @y, %z : !y
  tb.store @sum, %sum : !channels
  return
}
