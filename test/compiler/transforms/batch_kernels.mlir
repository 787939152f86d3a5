// RUN: tb-opt %s --split-input-file --tb-fuse --tb-schedule --tb-batch-kernels --tb-plan-memory \
// RUN:   | FileCheck %s --implicit-check-not tb.copy

!a = tensor<8xf32>
!b = tensor<3x5xf32>
tb.variable param @a : !a
tb.variable param @b : !b

// Two parameters share a launch, and each is still updated in place.
// CHECK-LABEL: @update
//       CHECK: %{{.+}}:2 = tb.fusion({{.+}}) {tb.offsets = array<i64: 0, 64>}
//       CHECK:   tb.fusion
//       CHECK:     tb.neg
//       CHECK:   tb.fusion
//       CHECK:     tb.exp
//   CHECK-NOT: tb.fusion
func.func @update() {
  %a = tb.load @a : !a
  %x = tb.neg %a : !a
  tb.store @a, %x : !a
  %b = tb.load @b : !b
  %y = tb.exp %b : !b
  tb.store @b, %y : !b
  return
}

// CHECK-LABEL: @init
//   CHECK-NOT: :2 = tb.fusion
func.func @init() {
  %a = tb.load @a : !a
  %x = tb.neg %a : !a
  tb.store @a, %x : !a
  %b = tb.load @b : !b
  %y = tb.exp %b : !b
  tb.store @b, %y : !b
  return
}

// -----

!a = tensor<8xf32>
tb.variable param @a : !a
tb.variable state @head : tensor<2xf32>

// A kernel that overwrites a variable does not run beside one that reads it.
// CHECK-LABEL: @reader_then_writer
//   CHECK-NOT: :2 = tb.fusion
//       CHECK: tb.slice
//       CHECK: tb.neg
func.func @reader_then_writer() {
  %a = tb.load @a : !a
  %head = tb.slice %a {starts = array<i64: 1>, strides = array<i64: 1>} : (!a) -> tensor<2xf32>
  tb.store @head, %head : tensor<2xf32>
  %x = tb.neg %a : !a
  tb.store @a, %x : !a
  return
}

// -----

!large = tensor<10000000xf32>
tb.variable param @large : !large
tb.variable param @small : tensor<8xf32>

// CHECK-LABEL: @large_stays_alone
//   CHECK-NOT: :2 = tb.fusion
func.func @large_stays_alone() {
  %large = tb.load @large : !large
  %x = tb.neg %large : !large
  tb.store @large, %x : !large
  %small = tb.load @small : tensor<8xf32>
  %y = tb.neg %small : tensor<8xf32>
  tb.store @small, %y : tensor<8xf32>
  return
}
