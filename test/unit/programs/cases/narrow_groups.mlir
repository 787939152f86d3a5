// Six groups of four channels, which are joined three at a time.
!x = tensor<3x9x10x24xf32>
!w = tensor<24x4x3x3xf32>
tb.variable state @x : !x
tb.variable state @w : !w
tb.variable state @y : !x
func.func @update() {
  %x = tb.load @x : !x
  %w = tb.load @w : !w
  %dy = tb.load @y : !x
  %y = tb.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                       padding = array<i64: 1, 1, 1, 1>, groups = 6} : (!x, !w) -> !x
  %z = tb.mul %y, %dy : !x
  %loss = tb.reduce sum %z {axes = array<i64: 0, 1, 2, 3>} : (!x) -> tensor<f32>
  %dx, %dw = tb.gradient %loss wrt %x, %w : (tensor<f32>, !x, !w) -> (!x, !w)
  tb.store @x, %dx : !x
  tb.store @w, %dw : !w
  tb.store @y, %z : !x
  return
}
