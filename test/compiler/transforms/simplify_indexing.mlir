// RUN: tb-opt %s --tb-simplify | FileCheck %s

!v = tensor<6xf32>
!m = tensor<2x3xf32>

// CHECK-LABEL: @ops_that_move_nothing_go
//  CHECK-NEXT: return %arg0
func.func @ops_that_move_nothing_go(%x: !v, %fill: tensor<f32>) -> !v {
  %0 = tb.slice %x {starts = array<i64: 0>, strides = array<i64: 1>} : (!v) -> !v
  %1 = tb.pad %0, %fill {starts = array<i64: 0>, strides = array<i64: 1>} : (!v, tensor<f32>) -> !v
  %2 = tb.concat %1 {axis = 0} : (!v) -> !v
  %3 = tb.broadcast %2 {axes = array<i64: 1>} : (!v) -> tensor<1x6xf32>
  %4 = tb.reverse %3 {axes = array<i64: 0>} : (tensor<1x6xf32>) -> tensor<1x6xf32>
  %5 = tb.transpose %4 {permutation = array<i64: 1, 0>} : (tensor<1x6xf32>) -> tensor<6x1xf32>
  %6 = tb.reduce max %5 {axes = array<i64: 1>} : (tensor<6x1xf32>) -> !v
  return %6 : !v
}

// CHECK-LABEL: @transposes_compose
//  CHECK-NEXT: %[[Y:.+]] = tb.transpose %arg0 {permutation = array<i64: 2, 1, 0>}
//  CHECK-NEXT: return %[[Y]]
func.func @transposes_compose(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = tb.transpose %x {permutation = array<i64: 1, 2, 0>}
      : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = tb.transpose %0 {permutation = array<i64: 1, 0, 2>}
      : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: @square_transpose_stays
//  CHECK-NEXT: tb.transpose
func.func @square_transpose_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %y = tb.transpose %x {permutation = array<i64: 1, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @reversals_cancel
//  CHECK-NEXT: %[[Y:.+]] = tb.reverse %arg0 {axes = array<i64: 0>}
//  CHECK-NEXT: return %[[Y]]
func.func @reversals_cancel(%x: !m) -> !m {
  %0 = tb.reverse %x {axes = array<i64: 0, 1>} : (!m) -> !m
  %1 = tb.reverse %0 {axes = array<i64: 1>} : (!m) -> !m
  return %1 : !m
}

// CHECK-LABEL: @slices_compose
//  CHECK-NEXT: %[[Y:.+]] = tb.slice %arg0 {starts = array<i64: 5>, strides = array<i64: 6>}
//  CHECK-NEXT: return %[[Y]]
func.func @slices_compose(%x: tensor<20xf32>) -> tensor<2xf32> {
  %0 = tb.slice %x {starts = array<i64: 2>, strides = array<i64: 3>} : (tensor<20xf32>) -> !v
  %1 = tb.slice %0 {starts = array<i64: 1>, strides = array<i64: 2>} : (!v) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: @slice_undoes_only_its_own_pad
//       CHECK: %[[SHIFTED:.+]] = tb.slice
//  CHECK-NEXT: return %arg0, %[[SHIFTED]]
func.func @slice_undoes_only_its_own_pad(%x: !v, %fill: tensor<f32>) -> (!v, !v) {
  %padded = tb.pad %x, %fill {starts = array<i64: 1>, strides = array<i64: 1>}
      : (!v, tensor<f32>) -> tensor<8xf32>
  %0 = tb.slice %padded {starts = array<i64: 1>, strides = array<i64: 1>} : (tensor<8xf32>) -> !v
  %1 = tb.slice %padded {starts = array<i64: 2>, strides = array<i64: 1>} : (tensor<8xf32>) -> !v
  return %0, %1 : !v, !v
}

// CHECK-LABEL: @pads_compose_only_with_one_fill
//  CHECK-NEXT: %[[INNER:.+]] = tb.pad %arg0, %arg1
//  CHECK-NEXT: tb.pad %arg0, %arg1 {starts = array<i64: 5>, strides = array<i64: 6>}
//  CHECK-NEXT: tb.pad %[[INNER]], %arg2
func.func @pads_compose_only_with_one_fill(%x: tensor<2xf32>, %a: tensor<f32>, %b: tensor<f32>)
    -> (tensor<20xf32>, tensor<20xf32>) {
  %inner = tb.pad %x, %a {starts = array<i64: 1>, strides = array<i64: 2>}
      : (tensor<2xf32>, tensor<f32>) -> !v
  %0 = tb.pad %inner, %a {starts = array<i64: 2>, strides = array<i64: 3>}
      : (!v, tensor<f32>) -> tensor<20xf32>
  %1 = tb.pad %inner, %b {starts = array<i64: 2>, strides = array<i64: 3>}
      : (!v, tensor<f32>) -> tensor<20xf32>
  return %0, %1 : tensor<20xf32>, tensor<20xf32>
}

// CHECK-LABEL: @broadcast_absorbs_its_neighbours
//  CHECK-NEXT: %[[PART:.+]] = tb.slice %arg0 {starts = array<i64: 1>
//  CHECK-NEXT: %[[Y:.+]] = tb.broadcast %[[PART]] {axes = array<i64: 0>}
//  CHECK-NEXT: return %[[Y]]
func.func @broadcast_absorbs_its_neighbours(%x: !v) -> !m {
  %0 = tb.reshape %x : (!v) -> tensor<1x6xf32>
  %1 = tb.broadcast %0 {axes = array<i64: 1, 2>} : (tensor<1x6xf32>) -> tensor<2x1x6xf32>
  %2 = tb.broadcast %1 {axes = array<i64: 1, 2, 3>} : (tensor<2x1x6xf32>) -> tensor<4x2x1x6xf32>
  %3 = tb.reshape %2 : (tensor<4x2x1x6xf32>) -> tensor<8x6xf32>
  %4 = tb.transpose %3 {permutation = array<i64: 1, 0>} : (tensor<8x6xf32>) -> tensor<6x8xf32>
  %5 = tb.slice %4 {starts = array<i64: 1, 2>, strides = array<i64: 1, 1>} : (tensor<6x8xf32>) -> !m
  return %5 : !m
}

// The reshape mixes the repeats with the elements.
// CHECK-LABEL: @flattened_broadcast_stays
//  CHECK-NEXT: tb.broadcast
//  CHECK-NEXT: tb.reshape
func.func @flattened_broadcast_stays(%x: tensor<3xf32>) -> tensor<3x2xf32> {
  %0 = tb.broadcast %x {axes = array<i64: 1>} : (tensor<3xf32>) -> !m
  %1 = tb.reshape %0 : (!m) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
