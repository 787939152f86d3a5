// RUN: tb-opt %s --tb-hoist | FileCheck %s

!h = tensor<2x4xf32>
!w = tensor<4x4xf32>
!hs = tensor<5x2x4xf32>

// The product of the carried tensor is the one that has to stay.
// CHECK-LABEL: @recurrent_layer
//       CHECK: %[[T:.+]] = tb.transpose
//       CHECK: tb.matmul {{.+}} -> tensor<10x4xf32>
//       CHECK: tb.scan 5
//  CHECK-NEXT: ^bb0(%[[H:.+]]: tensor<2x4xf32>, %[[X:.+]]: tensor<2x4xf32>):
//  CHECK-NEXT: %[[OLD:.+]] = tb.matmul %[[H]], %[[T]]
//  CHECK-NEXT: tb.add %[[OLD]], %[[X]]
//  CHECK-NEXT: tb.yield
func.func @recurrent_layer(%first: !h, %xs: !hs, %w: !w) -> !h {
  %last = tb.scan 5 from %first over %xs : (!h, !hs) -> !h {
  ^bb0(%h: !h, %x: !h):
    %t = tb.transpose %w {permutation = array<i64: 1, 0>} : (!w) -> !w
    %old = tb.matmul %h, %t : (!h, !w) -> !h
    %new = tb.matmul %x, %w : (!h, !w) -> !h
    %next = tb.add %old, %new : !h
    tb.yield %next : !h
  }
  return %last : !h
}

// CHECK-LABEL: @sum_of_products
//  CHECK-SAME: (%{{[^:]+}}: tensor<2x4xf32>, %{{[^:]+}}: tensor<5x2x4xf32>, %[[START:[^:]+]]:
//       CHECK: tb.scan 5 {{.+}} -> (tensor<2x4xf32>, tensor<5x2x4xf32>)
//  CHECK-NEXT: ^bb0
//  CHECK-NEXT: tb.tanh
//  CHECK-NEXT: tb.yield
//       CHECK: %[[SUM:.+]] = tb.matmul {{.+}} : (tensor<4x10xf32>, tensor<10x4xf32>)
//  CHECK-NEXT: tb.add %[[START]], %[[SUM]]
func.func @sum_of_products(%first: !h, %xs: !hs, %start: !w) -> !w {
  %last:2 = tb.scan 5 from %first, %start over %xs : (!h, !w, !hs) -> (!h, !w) {
  ^bb0(%g: !h, %total: !w, %x: !h):
    %next = tb.tanh %g : !h
    %t = tb.transpose %x {permutation = array<i64: 1, 0>} : (!h) -> tensor<4x2xf32>
    %term = tb.matmul %t, %next : (tensor<4x2xf32>, !h) -> !w
    %more = tb.add %total, %term : !w
    tb.yield %next, %more : !h, !w
  }
  return %last#1 : !w
}

// CHECK-LABEL: @sum_of_rows
//   CHECK-NOT: tb.scatter_add
//       CHECK: tb.scatter_add {{.+}} : (tensor<5x2x4xf32>, tensor<5x2xi32>)
func.func @sum_of_rows(%xs: !hs, %ids: tensor<5x2xi32>, %start: !w) -> !w {
  %last = tb.scan 5 from %start over %xs, %ids : (!w, !hs, tensor<5x2xi32>) -> !w {
  ^bb0(%total: !w, %x: !h, %id: tensor<2xi32>):
    %term = tb.scatter_add %x, %id {batch_rank = 0} : (!h, tensor<2xi32>) -> !w
    %more = tb.add %total, %term : !w
    tb.yield %more : !w
  }
  return %last : !w
}

// Each turn needs the sum so far.
// CHECK-LABEL: @running_sum_stays
//  CHECK-NEXT: tb.scan 5
//       CHECK: tb.matmul
//       CHECK: tb.yield
func.func @running_sum_stays(%ws: tensor<5x4x4xf32>, %start: !w) -> !w {
  %last = tb.scan 5 from %start over %ws : (!w, tensor<5x4x4xf32>) -> !w {
  ^bb0(%total: !w, %w: !w):
    %term = tb.matmul %total, %w : (!w, !w) -> !w
    %more = tb.add %total, %term : !w
    tb.yield %more : !w
  }
  return %last : !w
}

// Outside the loop, the large operand would be repeated for every turn.
// CHECK-LABEL: @small_sum_stays
//  CHECK-NEXT: tb.scan 5
//       CHECK: tb.matmul
//       CHECK: tb.yield
func.func @small_sum_stays(%first: !h, %w: !w) -> !h {
  %last:2 = tb.scan 5 from %first, %first : (!h, !h) -> (!h, !h) {
  ^bb0(%h: !h, %total: !h):
    %next = tb.sin %h : !h
    %term = tb.matmul %h, %w : (!h, !w) -> !h
    %more = tb.add %total, %term : !h
    tb.yield %next, %more : !h, !h
  }
  return %last#1 : !h
}

// CHECK-LABEL: @unused_results
//  CHECK-NEXT: tb.scan 5 from %{{[^ ,]+}} : (tensor<2x4xf32>) -> tensor<2x4xf32>
//  CHECK-NEXT: ^bb0
//  CHECK-NEXT: tb.sin
//  CHECK-NEXT: tb.yield
func.func @unused_results(%first: !h, %xs: !hs) -> !h {
  %last:2, %ys = tb.scan 5 from %first, %first over %xs : (!h, !h, !hs) -> (!h, !h, !hs) {
  ^bb0(%a: !h, %b: !h, %x: !h):
    %sine = tb.sin %a : !h
    %sum = tb.add %b, %x : !h
    tb.yield %sine, %sum, %sum : !h, !h, !h
  }
  return %last#0 : !h
}
