// RUN: tb-opt %s --tb-simplify | FileCheck %s

// CHECK-LABEL: @outer_product
//   CHECK-NOT: tb.matmul
//       CHECK: %[[Y:.+]] = tb.mul {{.+}} : tensor<5x3xf32>
//  CHECK-NEXT: return %[[Y]]
func.func @outer_product(%a: tensor<5x1xf32>, %b: tensor<1x3xf32>) -> tensor<5x3xf32> {
  %y = tb.matmul %a, %b : (tensor<5x1xf32>, tensor<1x3xf32>) -> tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

// CHECK-LABEL: @one_column_needs_no_transpose
//   CHECK-NOT: tb.transpose
//       CHECK: %[[TERMS:.+]] = tb.mul %arg0, %{{.+}} : tensor<5x3xf32>
//  CHECK-NEXT: tb.reduce {{.*}}%[[TERMS]] {axes = array<i64: 0>
func.func @one_column_needs_no_transpose(%x: tensor<5x3xf32>, %g: tensor<5x1xf32>)
    -> tensor<3x1xf32> {
  %t = tb.transpose %x {permutation = array<i64: 1, 0>} : (tensor<5x3xf32>) -> tensor<3x5xf32>
  %y = tb.matmul %t, %g : (tensor<3x5xf32>, tensor<5x1xf32>) -> tensor<3x1xf32>
  return %y : tensor<3x1xf32>
}

// CHECK-LABEL: @two_columns_stay
//  CHECK-NEXT: tb.matmul
func.func @two_columns_stay(%a: tensor<5x3xf32>, %b: tensor<3x2xf32>) -> tensor<5x2xf32> {
  %y = tb.matmul %a, %b : (tensor<5x3xf32>, tensor<3x2xf32>) -> tensor<5x2xf32>
  return %y : tensor<5x2xf32>
}
