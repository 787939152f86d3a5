// RUN: tb-opt %s --split-input-file --verify-diagnostics --tb-differentiate \
// RUN:   | FileCheck %s --implicit-check-not=tb.gradient --implicit-check-not=_gradient
// RUN: tb-opt %s --split-input-file --verify-diagnostics --tb-differentiate \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=LOCATION

// What the pass promises. test/unit/reference checks the values that the rules give.

!s = tensor<f32>

// CHECK-LABEL: @chain_runs_backwards
//  CHECK-SAME: (%[[X:.+]]: tensor<f32>)
//       CHECK: %[[E:.+]] = tb.exp %[[X]]
//       CHECK: %[[ONE:.+]] = tb.constant dense<1.0
//  CHECK-NEXT: %[[DE:.+]] = tb.div %[[ONE]], %[[E]]
//  CHECK-NEXT: %[[DX:.+]] = tb.mul %[[DE]], %[[E]]
//  CHECK-NEXT: return %[[DX]]
// LOCATION-LABEL: @chain_runs_backwards
//       LOCATION: tb.div {{.*}} loc(fused<"gradient">["model.tb":2:1])
//  LOCATION-NEXT: tb.mul {{.*}} loc(fused<"gradient">["model.tb":1:1])
func.func @chain_runs_backwards(%x: !s) -> !s {
  %e = tb.exp %x : !s loc("model.tb":1:1)
  %y = tb.log %e : !s loc("model.tb":2:1)
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s loc("model.tb":3:1)
  return %dx : !s
}

// CHECK-LABEL: @uses_accumulate
//       CHECK: %[[ONE:.+]] = tb.constant dense<1.0
//  CHECK-NEXT: %[[THROUGH:.+]] = tb.mul %[[ONE]]
//  CHECK-NEXT: %[[DX:.+]] = tb.add %[[ONE]], %[[THROUGH]]
//  CHECK-NEXT: return %[[DX]]
func.func @uses_accumulate(%x: !s) -> !s {
  %e = tb.exp %x : !s
  %y = tb.add %e, %x : !s
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s
  return %dx : !s
}

// CHECK-LABEL: @stop_blocks_the_flow
//  CHECK-SAME: (%[[X:.+]]: tensor<f32>)
//       CHECK: tb.exp %[[X]]
//       CHECK: %[[ZERO:.+]] = tb.constant dense<0.0
//  CHECK-NEXT: return %[[ZERO]]
func.func @stop_blocks_the_flow(%x: !s) -> !s {
  %stopped = tb.stop_gradient %x : !s
  %y = tb.exp %stopped : !s
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s
  return %dx : !s
}

// CHECK-LABEL: @integers_block_the_flow
//       CHECK: %[[ZERO:.+]] = tb.constant dense<0.0
//  CHECK-NEXT: return %[[ZERO]]
func.func @integers_block_the_flow(%x: !s) -> !s {
  %whole = tb.cast %x : !s to tensor<i32>
  %y = tb.cast %whole : tensor<i32> to !s
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s
  return %dx : !s
}

// CHECK-LABEL: @custom_region_is_inlined
//  CHECK-SAME: (%[[X:.+]]: tensor<f32>)
//       CHECK: %[[E:.+]] = tb.exp %[[X]]
//  CHECK-NEXT: %[[ONE:.+]] = tb.constant dense<1.0
//  CHECK-NEXT: %[[DX:.+]] = tb.sub %[[ONE]], %[[X]]
//  CHECK-NEXT: return %[[E]], %[[DX]]
func.func @custom_region_is_inlined(%x: !s) -> (!s, !s) {
  %e = tb.exp %x : !s
  %y = tb.custom_gradient %e : !s wrt %x : !s {
  ^bb0(%g: !s):
    %d = tb.sub %g, %x : !s
    tb.yield %d : !s
  }
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s
  return %y, %dx : !s, !s
}

// Finite differences cannot see a tie, so the choice is pinned here.
// CHECK-LABEL: @tie_goes_to_the_right
//  CHECK-SAME: (%[[X:.+]]: tensor<f32>, %[[FLOOR:.+]]: tensor<f32>)
//       CHECK: %[[ONE:.+]] = tb.constant dense<1.0
//  CHECK-NEXT: %[[WINS:.+]] = tb.compare gt %[[X]], %[[FLOOR]]
//       CHECK: tb.select %[[WINS]], %[[ONE]],
func.func @tie_goes_to_the_right(%x: !s, %floor: !s) -> !s {
  %y = tb.max %x, %floor : !s
  %dx = tb.gradient %y wrt %x : (!s, !s) -> !s
  return %dx : !s
}

// CHECK-LABEL: @nothing_to_expand
//  CHECK-SAME: (%[[X:.+]]: tensor<f32>)
//  CHECK-NEXT: %[[Y:.+]] = tb.exp %[[X]]
//  CHECK-NEXT: return %[[Y]]
func.func @nothing_to_expand(%x: !s) -> !s {
  %y = tb.exp %x : !s
  return %y : !s
}

// -----

!s = tensor<f32>
!m = tensor<1x1x1x1xf32>

// The images need no gradient, and the second layer's weights get theirs before its input does.
// CHECK-LABEL: @weights_only_and_first
//       CHECK: tb.conv_filter_grad
//  CHECK-NEXT: tb.conv_input_grad
//  CHECK-NEXT: tb.conv_filter_grad
//  CHECK-NEXT: return
func.func @weights_only_and_first(%images: !m, %v: !m, %w: !m) -> (!m, !m) {
  %h = tb.conv %images, %v {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1} : (!m, !m) -> !m
  %y = tb.conv %h, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1} : (!m, !m) -> !m
  %loss = tb.reshape %y : (!m) -> !s
  %d:2 = tb.gradient %loss wrt %v, %w : (!s, !m, !m) -> (!m, !m)
  return %d#0, %d#1 : !m, !m
}

// -----

func.func @op_without_a_rule(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{'tb.copy' op has no gradient rule}}
  %y = tb.copy %x : tensor<f32>
  %dx = tb.gradient %y wrt %x : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %dx : tensor<f32>
}
