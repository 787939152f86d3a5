// A concatenation whose halves are interleaved, and the strided reads of its gradient. No run of
// channels is a whole number of vectors.
!half = tensor<2x3x22xf32>
!whole = tensor<2x3x44xf32>
tb.variable state @a : !half
tb.variable state @b : !half
tb.variable state @low : !half
tb.variable state @high : !half
tb.variable state @y : !whole
tb.variable state @four : !whole
func.func @update() {
  %a = tb.load @a : !half
  %b = tb.load @b : !half
  %joined = tb.concat %a, %b {axis = 2} : (!half, !half) -> !whole
  %rows = tb.reshape %joined : (!whole) -> tensor<2x3x2x22xf32>
  %pairs = tb.transpose %rows {permutation = array<i64: 0, 1, 3, 2>}
      : (tensor<2x3x2x22xf32>) -> tensor<2x3x22x2xf32>
  %y = tb.reshape %pairs : (tensor<2x3x22x2xf32>) -> !whole
  %quarters = tb.reshape %joined : (!whole) -> tensor<2x3x4x11xf32>
  %fours = tb.transpose %quarters {permutation = array<i64: 0, 1, 3, 2>}
      : (tensor<2x3x4x11xf32>) -> tensor<2x3x11x4xf32>
  %four = tb.reshape %fours : (tensor<2x3x11x4xf32>) -> !whole

  %first = tb.slice %y {starts = array<i64: 0, 0, 0>, strides = array<i64: 1, 1, 1>}
      : (!whole) -> !half
  %second = tb.slice %four {starts = array<i64: 0, 0, 22>, strides = array<i64: 1, 1, 1>}
      : (!whole) -> !half
  %low = tb.load @low : !half
  %high = tb.load @high : !half
  %p = tb.mul %first, %low : !half
  %q = tb.mul %second, %high : !half
  %z = tb.add %p, %q : !half
  %loss = tb.reduce sum %z {axes = array<i64: 0, 1, 2>} : (!half) -> tensor<f32>
  %da, %db = tb.gradient %loss wrt %a, %b : (tensor<f32>, !half, !half) -> (!half, !half)
  tb.store @a, %da : !half
  tb.store @b, %db : !half
  tb.store @low, %z : !half
  tb.store @y, %y : !whole
  tb.store @four, %four : !whole
  return
}
