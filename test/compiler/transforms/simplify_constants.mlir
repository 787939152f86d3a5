// RUN: tb-opt %s --tb-simplify | FileCheck %s

// What is folded. test/unit/programs checks the arithmetic of each op at its edges.

// CHECK-LABEL: @splats_fold_at_any_size
//  CHECK-NEXT: %[[Y:.+]] = tb.constant dense<3.0{{.*}}> : tensor<100x100xf32>
//  CHECK-NEXT: return %[[Y]]
func.func @splats_fold_at_any_size() -> tensor<100x100xf32> {
  %nine = tb.constant dense<9.0> : tensor<1000xf32>
  %root = tb.sqrt %nine : tensor<1000xf32>
  %wide = tb.broadcast %root {axes = array<i64: 0>} : (tensor<1000xf32>) -> tensor<1000x10xf32>
  %y = tb.reshape %wide : (tensor<1000x10xf32>) -> tensor<100x100xf32>
  return %y : tensor<100x100xf32>
}

// CHECK-LABEL: @small_constants_fold
//  CHECK-NEXT: %[[Y:.+]] = tb.constant dense<{{\[}}[-4], [-6]]>
//  CHECK-NEXT: return %[[Y]]
func.func @small_constants_fold() -> tensor<2x1xi32> {
  %0 = tb.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>
  %1 = tb.neg %0 : tensor<6xi32>
  %2 = tb.reshape %1 : (tensor<6xi32>) -> tensor<2x3xi32>
  %3 = tb.transpose %2 {permutation = array<i64: 1, 0>} : (tensor<2x3xi32>) -> tensor<3x2xi32>
  %4 = tb.slice %3 {starts = array<i64: 0, 1>, strides = array<i64: 2, 1>}
      : (tensor<3x2xi32>) -> tensor<2x1xi32>
  return %4 : tensor<2x1xi32>
}

// CHECK-LABEL: @broadcast_of_a_list_stays
//       CHECK: tb.broadcast
func.func @broadcast_of_a_list_stays() -> tensor<1000x2xi32> {
  %list = tb.constant dense<[1, 2]> : tensor<2xi32>
  %y = tb.broadcast %list {axes = array<i64: 1>} : (tensor<2xi32>) -> tensor<1000x2xi32>
  return %y : tensor<1000x2xi32>
}

// CHECK-LABEL: @different_splats_stay
//       CHECK: tb.concat
func.func @different_splats_stay() -> tensor<4xi32> {
  %ones = tb.constant dense<1> : tensor<2xi32>
  %twos = tb.constant dense<2> : tensor<2xi32>
  %y = tb.concat %ones, %twos {axis = 0} : (tensor<2xi32>, tensor<2xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// An index out of range gives zero, and windows overlap, so neither result is the splat.
// CHECK-LABEL: @ops_that_change_a_splat_stay
//       CHECK: tb.gather
//  CHECK-NEXT: tb.overlap_add
func.func @ops_that_change_a_splat_stay() -> (tensor<2x2x2xi32>, tensor<3xi32>) {
  %twos = tb.constant dense<2> : tensor<2x2xi32>
  %0 = tb.gather %twos, %twos {batch_rank = 0}
      : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2x2xi32>
  %1 = tb.overlap_add %twos {axis = 0, stride = 1} : (tensor<2x2xi32>) -> tensor<3xi32>
  return %0, %1 : tensor<2x2x2xi32>, tensor<3xi32>
}
