// bf16 products use the dot product where there is one, and call no library to convert elsewhere.
//
// DEFINE: %{emit} = tbc compile %s --precision bf16 --emit asm --target
// RUN: %{emit} cpu:x86-64-v4+bf16 | FileCheck %s --check-prefix=DOT --implicit-check-not vfmadd
// RUN: %{emit} cpu:x86-64-v3 | FileCheck %s --check-prefix=PLAIN --implicit-check-not bf2 \
// RUN:   --implicit-check-not vdpbf16ps

//   DOT: vdpbf16ps {{.*}}zmm
// PLAIN: vfmadd
!x = tensor<4x6x6x32xf32>
!w = tensor<32x32x3x3xf32>
tb.variable input @x : !x
tb.variable param @w : !w
tb.variable staged @dw : !w
func.func @gradient() {
  %x = tb.load @x : !x
  %w = tb.load @w : !w
  %y = tb.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                       padding = array<i64: 1, 1, 1, 1>, groups = 1} : (!x, !w) -> !x
  %square = tb.mul %y, %y : !x
  %loss = tb.reduce sum %square {axes = array<i64: 0, 1, 2, 3>} : (!x) -> tensor<f32>
  %dw = tb.gradient %loss wrt %w : (tensor<f32>, !w) -> !w
  tb.store @dw, %dw : !w
  return
}
