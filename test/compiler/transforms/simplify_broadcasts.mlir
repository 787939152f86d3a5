// RUN: tb-opt %s --tb-simplify | FileCheck %s

!rows = tensor<2xf32>
!columns = tensor<3xf32>
!matrix = tensor<2x3xf32>

// CHECK-LABEL: @pointwise_moves_before_broadcast
//       CHECK: %[[SMALL:.+]] = tb.mul %arg0, %{{.+}} : tensor<3xf32>
//  CHECK-NEXT: %[[Y:.+]] = tb.broadcast %[[SMALL]]
//  CHECK-NEXT: return %[[Y]]
func.func @pointwise_moves_before_broadcast(%c: !columns) -> !matrix {
  %three = tb.constant dense<3.0> : !matrix
  %x = tb.broadcast %c {axes = array<i64: 1>} : (!columns) -> !matrix
  %y = tb.mul %x, %three : !matrix
  return %y : !matrix
}

// CHECK-LABEL: @outer_product_stays
//       CHECK: tb.mul {{.+}} : tensor<2x3xf32>
func.func @outer_product_stays(%r: !rows, %c: !columns) -> !matrix {
  %a = tb.broadcast %r {axes = array<i64: 0>} : (!rows) -> !matrix
  %b = tb.broadcast %c {axes = array<i64: 1>} : (!columns) -> !matrix
  %y = tb.mul %a, %b : !matrix
  return %y : !matrix
}

// CHECK-LABEL: @repeats_are_counted
//  CHECK-NEXT: %[[TWO:.+]] = tb.constant dense<2.0
//  CHECK-NEXT: %[[SUM:.+]] = tb.mul %arg0, %[[TWO]]
//  CHECK-NEXT: return %[[SUM]], %arg0
func.func @repeats_are_counted(%c: !columns) -> (!columns, !columns) {
  %x = tb.broadcast %c {axes = array<i64: 1>} : (!columns) -> !matrix
  %sum = tb.reduce sum %x {axes = array<i64: 0>} : (!matrix) -> !columns
  %max = tb.reduce max %x {axes = array<i64: 0>} : (!matrix) -> !columns
  return %sum, %max : !columns, !columns
}

// CHECK-LABEL: @factors_leave_a_sum
//  CHECK-NEXT: %[[SUM:.+]] = tb.reduce sum %arg0
//  CHECK-NEXT: %[[PRODUCT:.+]] = tb.mul %[[SUM]], %arg1
//  CHECK-NEXT: %[[QUOTIENT:.+]] = tb.div %[[PRODUCT]], %arg2
//  CHECK-NEXT: %[[Y:.+]] = tb.neg %[[QUOTIENT]]
//  CHECK-NEXT: return %[[Y]]
func.func @factors_leave_a_sum(%x: !matrix, %s: !columns, %t: !columns) -> !columns {
  %factor = tb.broadcast %s {axes = array<i64: 1>} : (!columns) -> !matrix
  %divisor = tb.broadcast %t {axes = array<i64: 1>} : (!columns) -> !matrix
  %0 = tb.mul %factor, %x : !matrix
  %1 = tb.div %0, %divisor : !matrix
  %2 = tb.neg %1 : !matrix
  %y = tb.reduce sum %2 {axes = array<i64: 0>} : (!matrix) -> !columns
  return %y : !columns
}

// The factor varies along the sum, and may be negative under the maximum.
// CHECK-LABEL: @other_factors_stay
//       CHECK: %[[TERMS:.+]] = tb.mul %arg0
//  CHECK-NEXT: tb.reduce sum %[[TERMS]]
//  CHECK-NEXT: tb.reduce max %[[TERMS]]
func.func @other_factors_stay(%x: !matrix, %s: !columns) -> (!rows, !columns) {
  %factor = tb.broadcast %s {axes = array<i64: 1>} : (!columns) -> !matrix
  %terms = tb.mul %x, %factor : !matrix
  %sum = tb.reduce sum %terms {axes = array<i64: 1>} : (!matrix) -> !rows
  %max = tb.reduce max %terms {axes = array<i64: 0>} : (!matrix) -> !columns
  return %sum, %max : !rows, !columns
}

// CHECK-LABEL: @integer_divisor_stays
//       CHECK: %[[TERMS:.+]] = tb.div %arg0
//  CHECK-NEXT: tb.reduce sum %[[TERMS]]
func.func @integer_divisor_stays(%x: tensor<3xi32>) -> tensor<i32> {
  %two = tb.constant dense<2> : tensor<3xi32>
  %terms = tb.div %x, %two : tensor<3xi32>
  %y = tb.reduce sum %terms {axes = array<i64: 0>} : (tensor<3xi32>) -> tensor<i32>
  return %y : tensor<i32>
}
