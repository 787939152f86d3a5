// Strided, with odd channel counts, which a GPU pads and a CPU pairs. The operands are whole
// numbers, so that the sums are exact before they are rounded.
!y = tensor<3x5x6x37xf32>
!w = tensor<37x5x3x3xf32>
!x = tensor<3x9x12x5xf32>
tb.variable state @y : !y
tb.variable state @w : !w
tb.variable state @x : !x
func.func @update() {
  %y = tb.load @y : !y
  %w = tb.load @w : !w
  %many = tb.constant dense<20.0> : !y
  %large = tb.mul %y, %many : !y
  %whole_y = tb.floor %large : !y
  %whole_w = tb.floor %w : !w
  %a = tb.cast %whole_y : !y to tensor<3x5x6x37xbf16>
  %b = tb.cast %whole_w : !w to tensor<37x5x3x3xbf16>
  %c = tb.conv_input_grad %a, %b {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>,
                                  padding = array<i64: 1, 1, 1, 1>, groups = 1}
      : (tensor<3x5x6x37xbf16>, tensor<37x5x3x3xbf16>) -> tensor<3x9x12x5xbf16>
  %x = tb.cast %c : tensor<3x9x12x5xbf16> to !x
  tb.store @x, %x : !x
  return
}
