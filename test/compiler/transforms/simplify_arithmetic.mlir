// RUN: tb-opt %s --tb-simplify | FileCheck %s

!f = tensor<4xf32>
!i = tensor<4xi32>
!b = tensor<4xi1>

// CHECK-LABEL: @identities_go
//  CHECK-NEXT: return %arg0
func.func @identities_go(%x: !f) -> !f {
  %zero = tb.constant dense<0.0> : !f
  %one = tb.constant dense<1.0> : !f
  %0 = tb.add %zero, %x : !f
  %1 = tb.sub %0, %zero : !f
  %2 = tb.mul %one, %1 : !f
  %3 = tb.div %2, %one : !f
  %4 = tb.pow %3, %one : !f
  %5 = tb.min %4, %x : !f
  return %5 : !f
}

// CHECK-LABEL: @negations_are_absorbed
//  CHECK-NEXT: %[[A:.+]] = tb.sub %arg0, %arg1
//  CHECK-NEXT: %[[B:.+]] = tb.add %arg0, %arg1
//  CHECK-NEXT: return %[[A]], %[[A]], %[[B]], %arg1
func.func @negations_are_absorbed(%x: !f, %y: !f) -> (!f, !f, !f, !f) {
  %zero = tb.constant dense<0.0> : !f
  %minusOne = tb.constant dense<-1.0> : !f
  %negated = tb.mul %y, %minusOne : !f
  %0 = tb.add %x, %negated : !f
  %1 = tb.add %negated, %x : !f
  %2 = tb.sub %x, %negated : !f
  %3 = tb.sub %zero, %negated : !f
  return %0, %1, %2, %3 : !f, !f, !f, !f
}

// CHECK-LABEL: @integer_times_zero_folds
//  CHECK-NEXT: %[[ZERO:.+]] = tb.constant dense<0>
//  CHECK-NEXT: return %[[ZERO]]
func.func @integer_times_zero_folds(%x: !i) -> !i {
  %zero = tb.constant dense<0> : !i
  %y = tb.mul %x, %zero : !i
  return %y : !i
}

// Both are NaN where x is not finite.
// CHECK-LABEL: @finiteness_tests_stay
//       CHECK: tb.mul %arg0
//  CHECK-NEXT: tb.sub %arg0, %arg0
func.func @finiteness_tests_stay(%x: !f) -> (!f, !f) {
  %zero = tb.constant dense<0.0> : !f
  %0 = tb.mul %x, %zero : !f
  %1 = tb.sub %x, %x : !f
  return %0, %1 : !f, !f
}

// CHECK-LABEL: @exact_reciprocal_multiplies
//  CHECK-NEXT: %[[QUARTER:.+]] = tb.constant dense<2.5{{0*}}e-01>
//  CHECK-NEXT: tb.mul %arg0, %[[QUARTER]]
func.func @exact_reciprocal_multiplies(%x: !f) -> !f {
  %four = tb.constant dense<4.0> : !f
  %y = tb.div %x, %four : !f
  return %y : !f
}

// CHECK-LABEL: @other_divisions_stay
// CHECK-COUNT-2: tb.div
func.func @other_divisions_stay(%x: !f, %n: !i) -> (!f, !i) {
  %three = tb.constant dense<3.0> : !f
  %four = tb.constant dense<4> : !i
  %0 = tb.div %x, %three : !f
  %1 = tb.div %n, %four : !i
  return %0, %1 : !f, !i
}

// A power of a half differs from a square root at minus infinity.
// CHECK-LABEL: @powers
//       CHECK: %[[ONE:.+]] = tb.constant dense<1.0
//       CHECK: %[[SQUARE:.+]] = tb.mul %arg0, %arg0
//  CHECK-NEXT: %[[ROOT:.+]] = tb.pow %arg0
//  CHECK-NEXT: return %[[ONE]], %[[SQUARE]], %[[ROOT]]
func.func @powers(%x: !f) -> (!f, !f, !f) {
  %zero = tb.constant dense<0.0> : !f
  %two = tb.constant dense<2.0> : !f
  %half = tb.constant dense<0.5> : !f
  %0 = tb.pow %x, %zero : !f
  %1 = tb.pow %x, %two : !f
  %2 = tb.pow %x, %half : !f
  return %0, %1, %2 : !f, !f, !f
}

// CHECK-LABEL: @logic
//   CHECK-DAG: %[[TRUE:.+]] = tb.constant dense<true>
//   CHECK-DAG: %[[FALSE:.+]] = tb.constant dense<false>
//  CHECK-NEXT: return %arg0, %[[FALSE]], %[[TRUE]], %arg0, %arg0
func.func @logic(%p: !b) -> (!b, !b, !b, !b, !b) {
  %true = tb.constant dense<true> : !b
  %false = tb.constant dense<false> : !b
  %0 = tb.and %true, %p : !b
  %1 = tb.and %p, %false : !b
  %2 = tb.or %true, %p : !b
  %3 = tb.or %p, %false : !b
  %not = tb.not %p : !b
  %4 = tb.not %not : !b
  return %0, %1, %2, %3, %4 : !b, !b, !b, !b, !b
}

// CHECK-LABEL: @decided_selects_go
//  CHECK-NEXT: return %arg1, %arg2, %arg1
func.func @decided_selects_go(%p: !b, %x: !f, %y: !f) -> (!f, !f, !f) {
  %true = tb.constant dense<true> : !b
  %false = tb.constant dense<false> : !b
  %0 = tb.select %true, %x, %y : !f
  %1 = tb.select %false, %x, %y : !f
  %2 = tb.select %p, %x, %x : !f
  return %0, %1, %2 : !f, !f, !f
}

// CHECK-LABEL: @selects_on_one_condition_merge
//  CHECK-NEXT: %[[A:.+]] = tb.select %arg0, %arg1, %arg3
//  CHECK-NEXT: %[[B:.+]] = tb.select %arg0, %arg3, %arg2
//  CHECK-NEXT: return %[[A]], %[[B]]
func.func @selects_on_one_condition_merge(%p: !b, %x: !f, %y: !f, %z: !f) -> (!f, !f) {
  %not = tb.not %p : !b
  %inner = tb.select %p, %x, %y : !f
  %0 = tb.select %p, %inner, %z : !f
  %1 = tb.select %not, %inner, %z : !f
  return %0, %1 : !f, !f
}

// CHECK-LABEL: @selects_on_two_conditions_stay
// CHECK-COUNT-2: tb.select
func.func @selects_on_two_conditions_stay(%p: !b, %q: !b, %x: !f, %y: !f) -> !f {
  %inner = tb.select %p, %x, %y : !f
  %outer = tb.select %q, %inner, %y : !f
  return %outer : !f
}

// CHECK-LABEL: @widen_then_narrow_folds
//  CHECK-NEXT: return %arg0
func.func @widen_then_narrow_folds(%x: !f) -> !f {
  %wide = tb.cast %x : !f to tensor<4xf64>
  %back = tb.cast %wide : tensor<4xf64> to !f
  return %back : !f
}

// In each pair the first cast rounds.
// CHECK-LABEL: @lossy_casts_stay
// CHECK-COUNT-4: tb.cast
func.func @lossy_casts_stay(%x: tensor<4xf64>, %n: !i) -> (tensor<4xf64>, !i) {
  %narrow = tb.cast %x : tensor<4xf64> to !f
  %0 = tb.cast %narrow : !f to tensor<4xf64>
  %real = tb.cast %n : !i to !f
  %1 = tb.cast %real : !f to !i
  return %0, %1 : tensor<4xf64>, !i
}

// Widening loses nothing, but narrowing rounds, and neither 16-bit type holds the other.
// CHECK-LABEL: @sixteen_bit_casts
//  CHECK-SAME: (%[[N:.+]]: tensor<4xbf16>, %[[X:.+]]: tensor<4xf32>)
//       CHECK: %[[ROUNDED:.+]] = tb.cast %[[X]] : tensor<4xf32> to tensor<4xbf16>
//       CHECK: %[[BACK:.+]] = tb.cast %[[ROUNDED]]
//       CHECK: %[[HALF:.+]] = tb.cast %[[N]] : tensor<4xbf16> to tensor<4xf16>
//       CHECK: %[[VIA:.+]] = tb.cast %[[HALF]]
//       CHECK: return %[[N]], %[[BACK]], %[[VIA]]
func.func @sixteen_bit_casts(%n: tensor<4xbf16>, %x: tensor<4xf32>)
    -> (tensor<4xbf16>, tensor<4xf32>, tensor<4xf32>) {
  %wide = tb.cast %n : tensor<4xbf16> to tensor<4xf32>
  %same = tb.cast %wide : tensor<4xf32> to tensor<4xbf16>
  %rounded = tb.cast %x : tensor<4xf32> to tensor<4xbf16>
  %back = tb.cast %rounded : tensor<4xbf16> to tensor<4xf32>
  %half = tb.cast %n : tensor<4xbf16> to tensor<4xf16>
  %via = tb.cast %half : tensor<4xf16> to tensor<4xf32>
  return %same, %back, %via : tensor<4xbf16>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @select_before_widening
//       CHECK: %[[KEPT:.+]] = tb.select {{.+}} : tensor<4xbf16>
//  CHECK-NEXT: tb.cast %[[KEPT]]
func.func @select_before_widening(%keep: tensor<4xi1>, %n: tensor<4xbf16>) -> tensor<4xf32> {
  %zero = tb.constant dense<0.0> : tensor<4xf32>
  %wide = tb.cast %n : tensor<4xbf16> to tensor<4xf32>
  %kept = tb.select %keep, %wide, %zero : tensor<4xf32>
  return %kept : tensor<4xf32>
}
