// Tiles that are ragged both ways, narrow, and with axes between and around those that swap.
tb.variable state @a : tensor<5x130x3x3xf32>
tb.variable state @at : tensor<5x3x3x130xf32>
tb.variable state @b : tensor<45x2x1x70xf32>
tb.variable state @bt : tensor<70x1x2x45xf32>
func.func @update() {
  %a = tb.load @a : tensor<5x130x3x3xf32>
  %at = tb.transpose %a {permutation = array<i64: 0, 2, 3, 1>}
      : (tensor<5x130x3x3xf32>) -> tensor<5x3x3x130xf32>
  %old = tb.load @at : tensor<5x3x3x130xf32>
  %sum = tb.add %at, %old : tensor<5x3x3x130xf32>
  tb.store @at, %sum : tensor<5x3x3x130xf32>
  %b = tb.load @b : tensor<45x2x1x70xf32>
  %bt = tb.transpose %b {permutation = array<i64: 3, 2, 1, 0>}
      : (tensor<45x2x1x70xf32>) -> tensor<70x1x2x45xf32>
  tb.store @bt, %bt : tensor<70x1x2x45xf32>
  return
}
