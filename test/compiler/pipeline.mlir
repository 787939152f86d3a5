// RUN: tbc compile %s --target cpu:x86-64-v3 --emit planned | FileCheck %s --check-prefix PLANNED
// RUN: tbc compile %s --target cpu:x86-64-v3 --emit kernels | FileCheck %s --check-prefix KERNELS
// RUN: tbc compile %s --target cpu:x86-64-v3 --emit llvm | FileCheck %s --check-prefix LLVM
// RUN: tbc compile %s --target cpu:x86-64-v3 --emit asm \
// RUN:   | FileCheck %s --check-prefix AVX2 --implicit-check-not zmm
// RUN: tbc compile %s --target cpu:x86-64-v4 --emit asm | FileCheck %s --check-prefix AVX512

//      PLANNED: tb.stage = "planned", tb.target = "cpu:x86-64-v3"
//      PLANNED: func.func @gradient
//      PLANNED: tb.packed_conv
//      PLANNED: %[[SUM:.+]] = tb.all_reduce_start
//      PLANNED: tb.all_reduce_wait %[[SUM]]
//      PLANNED: func.func @update
//  PLANNED-NOT: tb.copy

// The two updates differ only in their operands, so they are one kernel.
//     KERNELS: func.func @k{{[0-9]+}}_sub_0(
// KERNELS-NOT: func.func @k{{[0-9]+}}_sub_0(

// The hyperbolic tangent stays in vector registers, with no call to the C library.
// LLVM-NOT: tanh{{f?}}(
// LLVM-NOT: @llvm.tanh
//     LLVM: "target-cpu"="x86-64-v3"

//   AVX2: vfmadd{{[0-9]+}}ps {{.*}}%ymm
// AVX512: vfmadd{{[0-9]+}}ps {{.*}}%zmm

!x = tensor<8x32xf32>
!w = tensor<32x32xf32>

tb.variable input @x : !x
tb.variable param @w : !w
tb.variable param @v : !w
tb.variable staged @dw : !w
tb.variable staged @dv : !w

func.func @gradient() {
  %x = tb.load @x : !x
  %w = tb.load @w : !w
  %y = tb.matmul %x, %w : (!x, !w) -> !x
  %z = tb.tanh %y : !x
  %loss = tb.reduce sum %z {axes = array<i64: 0, 1>} : (!x) -> tensor<f32>
  %dw = tb.gradient %loss wrt %w : (tensor<f32>, !w) -> !w
  %sum = tb.all_reduce %dw : !w
  tb.store @dw, %sum : !w
  return
}

func.func @update() {
  %w = tb.load @w : !w
  %dw = tb.load @dw : !w
  %new = tb.sub %w, %dw : !w
  tb.store @w, %new : !w
  return
}

func.func @update_another() {
  %v = tb.load @v : !w
  %dv = tb.load @dv : !w
  %new = tb.sub %v, %dv : !w
  tb.store @v, %new : !w
  return
}
