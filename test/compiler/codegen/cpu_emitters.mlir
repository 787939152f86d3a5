// The shape of the generated code. The random programs in test/unit check what it computes.
//
// DEFINE: %{emit} = tbc compile --target cpu:x86-64-v3 --emit kernels
// RUN: split-file %s %t
// RUN: %{emit} %t/channels.mlir | FileCheck %t/channels.mlir --implicit-check-not gather
// RUN: %{emit} %t/ragged.mlir | FileCheck %t/ragged.mlir
// RUN: %{emit} %t/interleaved.mlir | FileCheck %t/interleaved.mlir --implicit-check-not gather
// RUN: %{emit} %t/long_sum.mlir | FileCheck %t/long_sum.mlir
// RUN: %{emit} %t/products.mlir | FileCheck %t/products.mlir

//--- channels.mlir
// A value for each channel is a plain load, and whole vectors need no mask.
// CHECK-COUNT-2: llvm.load {{.+}} -> vector<8xf32>
//         CHECK: arith.mulf {{.+}} : vector<8xf32>
//     CHECK-NOT: masked
!image = tensor<3x5x5x16xf32>
tb.variable state @x : !image
tb.variable state @scale : tensor<16xf32>
func.func @update() {
  %x = tb.load @x : !image
  %scale = tb.load @scale : tensor<16xf32>
  %scales = tb.broadcast %scale {axes = array<i64: 3>} : (tensor<16xf32>) -> !image
  %y = tb.mul %x, %scales : !image
  tb.store @x, %y : !image
  return
}

//--- ragged.mlir
// Rows of 7 are swept as one run of 35, whose last 3 are stored as 2 and 1.
// CHECK: scf.for
// CHECK:   llvm.store {{.+}} : vector<8xf32>
// CHECK: llvm.store {{.+}} : vector<2xf32>
// CHECK: llvm.store {{.+}} : vector<1xf32>
!rows = tensor<5x7xf32>
tb.variable state @x : !rows
func.func @update() {
  %x = tb.load @x : !rows
  %y = tb.neg %x : !rows
  tb.store @x, %y : !rows
  return
}

//--- interleaved.mlir
// Two runs are woven together, and taken apart, by whole vectors and shuffles.
// CHECK-COUNT-2: vector.shuffle
!runs = tensor<3x2x58xf32>
!pairs = tensor<3x58x2xf32>
tb.variable state @runs : !runs
tb.variable state @pairs : !pairs
func.func @update() {
  %runs = tb.load @runs : !runs
  %pairs = tb.load @pairs : !pairs
  %woven = tb.transpose %runs {permutation = array<i64: 0, 2, 1>} : (!runs) -> !pairs
  %apart = tb.transpose %pairs {permutation = array<i64: 0, 2, 1>} : (!pairs) -> !runs
  tb.store @pairs, %woven : !pairs
  tb.store @runs, %apart : !runs
  return
}

//--- long_sum.mlir
// Tasks sum their parts in f32, and a second phase adds the parts in f64.
// CHECK: func.func @{{.+}}_reduce_0(
// CHECK:   arith.addf {{.+}} : vector<8xf32>
// CHECK: func.func @{{.+}}_reduce_1(
// CHECK:   arith.addf {{.+}} : f64
tb.variable state @x : tensor<100000xf32>
tb.variable state @sum : tensor<f32>
func.func @update() {
  %x = tb.load @x : tensor<100000xf32>
  %sum = tb.reduce sum %x {axes = array<i64: 0>} : (tensor<100000xf32>) -> tensor<f32>
  tb.store @sum, %sum : tensor<f32>
  return
}

//--- products.mlir
// Products of different sizes share one register tile, of 12 accumulators.
//          CHECK: func.func private @product_6x16xf32
// CHECK-COUNT-12: vector.fma
//      CHECK-NOT: vector.fma
//          CHECK: call @product_6x16xf32
//      CHECK-NOT: vector.fma
tb.variable state @a : tensor<11x20xf32>
tb.variable state @b : tensor<20x32xf32>
tb.variable state @c : tensor<32x64xf32>
tb.variable state @d : tensor<11x64xf32>
func.func @update() {
  %a = tb.load @a : tensor<11x20xf32>
  %b = tb.load @b : tensor<20x32xf32>
  %c = tb.load @c : tensor<32x64xf32>
  %ab = tb.matmul %a, %b : (tensor<11x20xf32>, tensor<20x32xf32>) -> tensor<11x32xf32>
  %d = tb.matmul %ab, %c : (tensor<11x32xf32>, tensor<32x64xf32>) -> tensor<11x64xf32>
  tb.store @d, %d : tensor<11x64xf32>
  return
}
