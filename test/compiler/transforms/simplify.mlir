// RUN: tb-opt %s --tb-simplify | FileCheck %s

// The driver. Each family of rules has a file of its own.

!v = tensor<4xf32>

// CHECK-LABEL: @repeated_and_unused_ops_go
//  CHECK-NEXT: %[[E:.+]] = tb.exp %arg0
//  CHECK-NEXT: return %[[E]], %[[E]]
func.func @repeated_and_unused_ops_go(%x: !v) -> (!v, !v) {
  %a = tb.exp %x : !v
  %unused = tb.sin %x : !v
  %b = tb.exp %x : !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: @merging_enables_a_rule
//  CHECK-NEXT: %[[E:.+]] = tb.exp %arg0
//  CHECK-NEXT: return %[[E]]
func.func @merging_enables_a_rule(%x: !v) -> !v {
  %a = tb.exp %x : !v
  %b = tb.exp %x : !v
  %y = tb.max %a, %b : !v
  return %y : !v
}

// CHECK-LABEL: @collectives_stay
// CHECK-COUNT-3: tb.all_reduce %arg0
func.func @collectives_stay(%x: !v) -> (!v, !v) {
  %a = tb.all_reduce %x : !v
  %b = tb.all_reduce %x : !v
  %unused = tb.all_reduce %x : !v
  return %a, %b : !v, !v
}
