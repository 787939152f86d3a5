// RUN: tb-opt %s --tb-split-reductions | FileCheck %s

// A block takes 2^17 elements, which are 2048 of the 3,211,264 rows.
// CHECK-LABEL: @channels
//  CHECK-NEXT: %[[PARTS:.+]] = tb.reduce sum %arg0 {{.+}} part_size = 2048 {{.+}} -> tensor<1568x64xf32>
//  CHECK-NEXT: tb.reduce sum %[[PARTS]] {axes = array<i64: 0>}
//  CHECK-NEXT: return
func.func @channels(%x: tensor<256x112x112x64xf32>) -> tensor<64xf32> {
  %y = tb.reduce sum %x {axes = array<i64: 0, 1, 2>} : (tensor<256x112x112x64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// A smaller tensor gets blocks of 2^15, and the last is short.
// CHECK-LABEL: @long_rows
//  CHECK-NEXT: tb.reduce max {{.+}} part_size = 32768 {{.+}} -> tensor<4x2xf32>
//  CHECK-NEXT: tb.reduce max
func.func @long_rows(%x: tensor<2x100000xf32>) -> tensor<2xf32> {
  %y = tb.reduce max %x {axes = array<i64: 1>} : (tensor<2x100000xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @many_short_rows_stay
//   CHECK-NOT: part_size
func.func @many_short_rows_stay(%x: tensor<4096x1000xf32>) -> tensor<4096xf32> {
  %y = tb.reduce sum %x {axes = array<i64: 1>} : (tensor<4096x1000xf32>) -> tensor<4096xf32>
  return %y : tensor<4096xf32>
}
