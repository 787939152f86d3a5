// RUN: tb-opt %s --tb-fuse --tb-recompute=live-bytes=12288 | FileCheck %s
// RUN: tb-opt %s --tb-fuse --tb-recompute=live-bytes=16384 | FileCheck %s --check-prefix=ROOMY

!t = tensor<1024xf32>
!ids = tensor<1024xi32>
tb.variable input @x : !t
tb.variable input @ids : !ids
tb.variable output @out : !t

// `a` is read first and last, and would be a fourth tensor of 4 KiB beside `b`, `c` and `d`. So it
// is made again from the input, once those are gone.
//   CHECK-LABEL: @gradient
//         CHECK: tb.sin
// CHECK-COUNT-4: tb.scatter_add
//         CHECK: tb.sin
//     CHECK-NOT: tb.sin
//         ROOMY: tb.sin
//     ROOMY-NOT: tb.sin
func.func @gradient() {
  %x = tb.load @x : !t
  %ids = tb.load @ids : !ids
  %wave = tb.sin %x : !t
  %a = tb.scatter_add %wave, %ids {batch_rank = 0} : (!t, !ids) -> !t
  %b = tb.scatter_add %a, %ids {batch_rank = 0} : (!t, !ids) -> !t
  %c = tb.scatter_add %b, %ids {batch_rank = 0} : (!t, !ids) -> !t
  %bc = tb.mul %b, %c : !t
  %d = tb.scatter_add %bc, %ids {batch_rank = 0} : (!t, !ids) -> !t
  %ad = tb.mul %a, %d : !t
  tb.store @out, %ad : !t
  return
}
