// RUN: tb-opt %s --tb-schedule | FileCheck %s

// A bare op stands for a kernel here, which keeps the cases short.

!t = tensor<64xf32>

tb.variable input @x : tensor<64x64xf32>
tb.variable param @w : !t
tb.variable param @v : !t
tb.variable staged @g : !t
tb.variable output @y : tensor<64x64xf32>

// CHECK-LABEL: @repacked_weights_sink_to_their_first_use
//       CHECK: tb.exp
//       CHECK: tb.transpose
//  CHECK-NEXT: tb.matmul
//  CHECK-NEXT: tb.load @w
//  CHECK-NEXT: tb.reverse
//  CHECK-NEXT: tb.broadcast
//  CHECK-NEXT: tb.add
func.func @repacked_weights_sink_to_their_first_use() {
  %w = tb.load @w : !t
  %flipped = tb.reverse %w {axes = array<i64: 0>} : (!t) -> !t
  %packed = tb.broadcast %flipped {axes = array<i64: 1>} : (!t) -> tensor<64x64xf32>
  %x = tb.load @x : tensor<64x64xf32>
  %a = tb.exp %x : tensor<64x64xf32>
  %b = tb.transpose %a {permutation = array<i64: 1, 0>} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %c = tb.matmul %a, %b : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %d = tb.add %c, %packed : tensor<64x64xf32>
  %e = tb.mul %d, %c : tensor<64x64xf32>
  %f = tb.mul %e, %d : tensor<64x64xf32>
  tb.store @y, %f : tensor<64x64xf32>
  return
}

// The sum frees nothing, since %a has another reader. But what it makes goes to a variable at once.
// CHECK-LABEL: @gradient_and_its_transposition_go_first
//       CHECK: tb.exp
//  CHECK-NEXT: tb.reduce
//  CHECK-NEXT: tb.reverse
//  CHECK-NEXT: tb.all_reduce
//  CHECK-NEXT: tb.sin
func.func @gradient_and_its_transposition_go_first() {
  %x = tb.load @x : tensor<64x64xf32>
  %a = tb.exp %x : tensor<64x64xf32>
  %b = tb.sin %a : tensor<64x64xf32>
  %c = tb.cos %b : tensor<64x64xf32>
  %d = tb.add %b, %c : tensor<64x64xf32>
  tb.store @y, %d : tensor<64x64xf32>
  %sum = tb.reduce sum %a {axes = array<i64: 0>} : (tensor<64x64xf32>) -> !t
  %flipped = tb.reverse %sum {axes = array<i64: 0>} : (!t) -> !t
  %g = tb.all_reduce %flipped : !t
  tb.store @g, %g : !t
  return
}

// CHECK-LABEL: @readers_precede_the_overwriter
//       CHECK: tb.sin
//       CHECK: tb.neg
func.func @readers_precede_the_overwriter() {
  %w = tb.load @w : !t
  %new = tb.neg %w : !t
  tb.store @w, %new : !t
  %other = tb.sin %w : !t
  tb.store @v, %other : !t
  return
}

// The reader needs the new value too, so it cannot go first.
// CHECK-LABEL: @reader_of_old_and_new_stays_behind
//       CHECK: tb.neg
//       CHECK: tb.sub
func.func @reader_of_old_and_new_stays_behind() {
  %w = tb.load @w : !t
  %new = tb.neg %w : !t
  tb.store @w, %new : !t
  %change = tb.sub %new, %w : !t
  tb.store @v, %change : !t
  return
}

// Neither branch frees anything or grows, so there is no reason to move one.
// CHECK-LABEL: @program_order_stays
//       CHECK: tb.exp
//  CHECK-NEXT: tb.sin
//  CHECK-NEXT: tb.cos
//  CHECK-NEXT: tb.add
//  CHECK-NEXT: tb.mul
func.func @program_order_stays() {
  %w = tb.load @w : !t
  %a = tb.exp %w : !t
  %b = tb.sin %a : !t
  %c = tb.cos %a : !t
  %d = tb.add %b, %c : !t
  %e = tb.mul %d, %a : !t
  tb.store @v, %e : !t
  return
}
