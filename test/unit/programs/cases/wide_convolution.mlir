// More input and output channels than one block holds, in all three convolutions.

!x = tensor<2x4x3x275xf32>
!w = tensor<531x275x2x1xf32>
!y = tensor<2x4x3x531xf32>

tb.variable state @x : !x
tb.variable state @w : !w
tb.variable state @y : !y

func.func @update() {
  %x = tb.load @x : !x
  %w = tb.load @w : !w
  %dy = tb.load @y : !y
  %y = tb.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 1, 0, 0, 0>, groups = 1} : (!x, !w) -> !y
  %weighted = tb.mul %y, %dy : !y
  %loss = tb.reduce sum %weighted {axes = array<i64: 0, 1, 2, 3>} : (!y) -> tensor<f32>
  %d:2 = tb.gradient %loss wrt %x, %w : (tensor<f32>, !x, !w) -> (!x, !w)
  tb.store @x, %d#0 : !x
  tb.store @w, %d#1 : !w
  tb.store @y, %y : !y
  return
}
