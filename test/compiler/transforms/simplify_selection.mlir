// RUN: tb-opt %s --tb-simplify | FileCheck %s

!x = tensor<8xf32>
!i = tensor<3xi32>
!v = tensor<3xf32>

// CHECK-LABEL: @sparse_terms_go_into_the_other_operand
//  CHECK-NEXT: %[[SUM:.+]] = tb.add_at %arg0, %arg1, %arg2
//  CHECK-NEXT: %[[MINUS:.+]] = tb.neg %arg2
//  CHECK-NEXT: %[[DIFFERENCE:.+]] = tb.add_at %arg0, %arg1, %[[MINUS]]
//  CHECK-NEXT: return %[[SUM]], %[[DIFFERENCE]]
func.func @sparse_terms_go_into_the_other_operand(%x: !x, %i: !i, %v: !v) -> (!x, !x) {
  %zeros = tb.constant dense<0.0> : !x
  %sparse = tb.add_at %zeros, %i, %v : (!x, !i, !v) -> !x
  %sum = tb.add %sparse, %x : !x
  %difference = tb.sub %x, %sparse : !x
  return %sum, %difference : !x, !x
}

// CHECK-LABEL: @another_base_stays
//       CHECK: tb.add_at
//  CHECK-NEXT: tb.add %
func.func @another_base_stays(%x: !x, %base: !x, %i: !i, %v: !v) -> !x {
  %dense = tb.add_at %base, %i, %v : (!x, !i, !v) -> !x
  %sum = tb.add %x, %dense : !x
  return %sum : !x
}
