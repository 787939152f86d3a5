// One tensor as both operands of a library call, once transposed.
!matrix = tensor<12x20xf32>
tb.variable state @x : !matrix
tb.variable state @gram : tensor<12x12xf32>
func.func @update() {
  %x = tb.load @x : !matrix
  %t = tb.transpose %x {permutation = array<i64: 1, 0>} : (!matrix) -> tensor<20x12xf32>
  %gram = tb.matmul %x, %t : (!matrix, tensor<20x12xf32>) -> tensor<12x12xf32>
  tb.store @gram, %gram : tensor<12x12xf32>
  return
}
