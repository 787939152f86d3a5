// RUN: tb-opt %s --tb-plan-memory --split-input-file --verify-diagnostics | FileCheck %s

// Variables, then literals, each rounded up to 64 bytes. Entry points share equal literals.
//      CHECK: tb.temporaries = array<i64: 256, 0>
//      CHECK: tb.variable state @a {{.*}} array<i64: 0>
// CHECK-NEXT: tb.variable state @b {{.*}} array<i64: 128>
// CHECK-COUNT-2: tb.constant {tb.offsets = array<i64: 192>}
tb.variable state @a : tensor<17xf32>
tb.variable state @b : tensor<2xf32>
func.func @init() {
  %c = tb.constant dense<[1.0, 2.0]> : tensor<2xf32>
  tb.store @b, %c : tensor<2xf32>
  return
}
func.func @update() {
  %c = tb.constant dense<[1.0, 2.0]> : tensor<2xf32>
  tb.store @b, %c : tensor<2xf32>
  return
}

// -----

!t = tensor<16xf32>
tb.variable state @a : !t
tb.variable state @b : !t

// CHECK-LABEL: @pointwise_update_is_in_place
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 64>}
//   CHECK-NOT: tb.copy
func.func @pointwise_update_is_in_place() {
  %b = tb.load @b : !t
  %new = tb.fusion(%b) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  tb.store @b, %new : !t
  return
}

// CHECK-LABEL: @reversal_goes_through_a_temporary
//       CHECK: %[[NEW:.+]] = tb.fusion({{.*}}) {tb.offsets = array<i64: 128>}
//       CHECK: tb.copy %[[NEW]] {tb.offsets = array<i64: 64>}
func.func @reversal_goes_through_a_temporary() {
  %b = tb.load @b : !t
  %new = tb.fusion(%b) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.reverse %p {axes = array<i64: 0>} : (!t) -> !t
    tb.yield %r : !t
  }
  tb.store @b, %new : !t
  return
}

// CHECK-LABEL: @copy_follows_the_last_reader_of_the_old_value
//       CHECK: %[[NEW:.+]] = tb.fusion({{.*}}) {tb.offsets = array<i64: 128>}
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 0>}
//       CHECK: tb.copy %[[NEW]] {tb.offsets = array<i64: 64>}
func.func @copy_follows_the_last_reader_of_the_old_value() {
  %b = tb.load @b : !t
  %new = tb.fusion(%b) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  tb.store @b, %new : !t
  %change = tb.fusion(%new, %b) : (!t, !t) -> !t {
  ^bb0(%p: !t, %q: !t):
    %r = tb.sub %p, %q : !t
    tb.yield %r : !t
  }
  tb.store @a, %change : !t
  return
}

// CHECK-LABEL: @swap_takes_three_copies
//       CHECK: %[[A:.+]] = tb.load @a
//       CHECK: %[[B:.+]] = tb.load @b
//       CHECK: %[[SAVED:.+]] = tb.copy %[[B]] {tb.offsets = array<i64: 128>}
//       CHECK: tb.copy %[[A]] {tb.offsets = array<i64: 64>}
//       CHECK: tb.copy %[[SAVED]] {tb.offsets = array<i64: 0>}
func.func @swap_takes_three_copies() {
  %a = tb.load @a : !t
  %b = tb.load @b : !t
  tb.store @a, %b : !t
  tb.store @b, %a : !t
  return
}

// CHECK-LABEL: @value_stored_twice_is_copied_once
//       CHECK: %[[NEW:.+]] = tb.fusion({{.*}}) {tb.offsets = array<i64: 0>}
//       CHECK: tb.copy %[[NEW]] {tb.offsets = array<i64: 64>}
func.func @value_stored_twice_is_copied_once() {
  %a = tb.load @a : !t
  %new = tb.fusion(%a) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  tb.store @a, %new : !t
  tb.store @b, %new : !t
  return
}

// CHECK-LABEL: @storing_the_old_value_costs_nothing
//   CHECK-NOT: tb.copy
//       CHECK: return
func.func @storing_the_old_value_costs_nothing() {
  %a = tb.load @a : !t
  tb.store @a, %a : !t
  return
}

// The variables end at 128. %first and %second overlap in time; %third takes over %second, and
// %fourth cannot, but reuses the bytes of %first.
// CHECK-LABEL: @temporaries_are_reused
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 128>}
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 192>}
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 192>}
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 128>}
//       CHECK: tb.fusion({{.*}}) {tb.offsets = array<i64: 64>}
func.func @temporaries_are_reused() {
  %a = tb.load @a : !t
  %first = tb.fusion(%a) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  %second = tb.fusion(%first) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.reverse %p {axes = array<i64: 0>} : (!t) -> !t
    tb.yield %r : !t
  }
  %third = tb.fusion(%second) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.exp %p : !t
    tb.yield %r : !t
  }
  %fourth = tb.fusion(%third) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.reverse %p {axes = array<i64: 0>} : (!t) -> !t
    tb.yield %r : !t
  }
  %last = tb.fusion(%fourth) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  tb.store @b, %last : !t
  return
}

// -----

!t = tensor<16xf32>
tb.variable state @a : !t
tb.variable state @b : !t

// CHECK-LABEL: @collective_spares_a_value_that_is_read_later
//       CHECK: %[[LOCAL:.+]] = tb.fusion
//       CHECK: %[[COPY:.+]] = tb.copy %[[LOCAL]]
//  CHECK-NEXT: tb.all_reduce_start %[[COPY]]
func.func @collective_spares_a_value_that_is_read_later() {
  %a = tb.load @a : !t
  %local = tb.fusion(%a) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  tb.store @a, %local : !t
  %started = tb.all_reduce_start %local : (!t) -> !t
  %sum = tb.all_reduce_wait %started : (!t) -> !t
  tb.store @b, %sum : !t
  return
}

// -----

!t = tensor<16xf32>

// The members of a bucket come first and side by side, and are computed in place, through a view.
//      CHECK: tb.temporaries = array<i64: 192, 0>
//      CHECK: tb.variable staged @first {{.*}} array<i64: 0>
// CHECK-NEXT: tb.variable param @w {{.*}} array<i64: 128>
// CHECK-NEXT: tb.variable staged @second {{.*}} array<i64: 64>
//  CHECK-NOT: tb.copy
//      CHECK: return
tb.variable staged @first : !t
tb.variable param @w : !t
tb.variable staged @second : tensor<4x4xf32>
func.func @gradient() {
  %w = tb.load @w : !t
  %a = tb.fusion(%w) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.exp %p : !t
    tb.yield %r : !t
  }
  %b = tb.fusion(%a) : (!t) -> !t {
  ^bb0(%p: !t):
    %r = tb.neg %p : !t
    tb.yield %r : !t
  }
  %started:2 = tb.all_reduce_start %a, %b : (!t, !t) -> (!t, !t)
  %sums:2 = tb.all_reduce_wait %started#0, %started#1 : (!t, !t) -> (!t, !t)
  %view = tb.reshape %sums#1 : (!t) -> tensor<4x4xf32>
  tb.store @first, %sums#0 : !t
  tb.store @second, %view : tensor<4x4xf32>
  return
}

// -----

// A large splat is computed, and takes no room as a literal.
//      CHECK: tb.temporaries = array<i64: 4096, 0>
//      CHECK: tb.fusion() {tb.offsets = array<i64: 0>}
// CHECK-NEXT: tb.constant dense<0.0
tb.variable optimizer @velocity : tensor<1024xf32>
func.func @init() {
  %zeros = tb.constant dense<0.0> : tensor<1024xf32>
  tb.store @velocity, %zeros : tensor<1024xf32>
  return
}

// -----

func.func @unfused() {
  // expected-error @below {{has no place in a memory plan; run tb-fuse}}
  %i = tb.iota {axis = 0} : tensor<4xi32>
  return
}
