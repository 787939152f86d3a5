// The shape of the generated PTX. The random programs in test/unit check what it computes.
//
// REQUIRES: cuda-toolkit
// DEFINE: %{emit} = tbc compile --emit ptx
// DEFINE: %{check} = FileCheck --implicit-check-not atom. --implicit-check-not .local
// RUN: split-file %s %t
// RUN: %{emit} %t/normalise.mlir --precision bf16 | %{check} %t/normalise.mlir
// RUN: %{emit} %t/columns.mlir | %{check} %t/columns.mlir
// RUN: %{emit} %t/rows.mlir | %{check} %t/rows.mlir
// RUN: %{emit} %t/short_rows.mlir | %{check} %t/short_rows.mlir --implicit-check-not bar.
// RUN: %{emit} %t/transpose.mlir | %{check} %t/transpose.mlir
// RUN: %{emit} %t/scatter.mlir | %{check} %t/scatter.mlir
// RUN: %{emit} %t/math.mlir --target cuda:sm_90 | %{check} %t/math.mlir
// RUN: tbc compile %t/columns.mlir --target cuda --emit kernels \
// RUN:   | FileCheck %t/columns.mlir --check-prefix=GPU

//--- normalise.mlir
// Between two products, a thread reads four vectors of eight bf16 and its channels' scales once,
// and only then writes.
//         CHECK: .version 7.0
//         CHECK: .target sm_80
//   CHECK-LABEL: .entry k3_cast(
//         CHECK: .maxntid 256, 1, 1
//     CHECK-DAG: ld.global.nc.v4.b32
//     CHECK-DAG: ld.global.nc.v4.b32
//     CHECK-DAG: ld.global.v4.b32
//     CHECK-DAG: ld.global.v4.b32
//     CHECK-DAG: ld.global.v4.b32
//     CHECK-DAG: ld.global.v4.b32
//     CHECK-DAG: cvt.rn.bf16x2.f32
// CHECK-COUNT-4: st.global.v4.b32
//     CHECK-NOT: {{ld|st}}.global
//         CHECK: ret;
!rows = tensor<262144x64xf32>
tb.variable input @x : !rows
tb.variable param @w : tensor<64x64xf32>
tb.variable param @scale : tensor<64xf32>
tb.variable output @out : !rows
func.func @predict() {
  %x = tb.load @x : !rows
  %w = tb.load @w : tensor<64x64xf32>
  %y = tb.matmul %x, %w : (!rows, tensor<64x64xf32>) -> !rows
  %scale = tb.load @scale : tensor<64xf32>
  %scales = tb.broadcast %scale {axes = array<i64: 1>} : (tensor<64xf32>) -> !rows
  %a = tb.mul %y, %scales : !rows
  %z = tb.matmul %a, %w : (!rows, tensor<64x64xf32>) -> !rows
  tb.store @out, %z : !rows
  return
}

//--- columns.mlir
// Sixteen threads cover a row, so one round of shuffles joins a warp's two rows.
//   CHECK-LABEL: .entry k0_reduce(
// CHECK-COUNT-4: ld.global.nc.v4.b32
// CHECK-COUNT-4: shfl.sync.bfly.b32 {{.+}}, 16, 31, -1;
//     CHECK-NOT: shfl
//         CHECK: st.shared.v4.b32
//         CHECK: bar.sync 0;
// CHECK-COUNT-7: ld.shared.v4.b32
//         CHECK: st.global.v4.b32
//   CHECK-LABEL: .entry k1_reduce(
//           GPU: gpu.func @k0_reduce({{.+}}) kernel
//           GPU: gpu.shuffle xor
//           GPU: gpu.barrier
tb.variable state @x : tensor<64x56x56x64xf32>
tb.variable state @sum : tensor<64xf32>
func.func @update() {
  %x = tb.load @x : tensor<64x56x56x64xf32>
  %sum = tb.reduce sum %x {axes = array<i64: 0, 1, 2>} : (tensor<64x56x56x64xf32>) -> tensor<64xf32>
  tb.store @sum, %sum : tensor<64xf32>
  return
}

//--- rows.mlir
// A block takes a row: five rounds of shuffles in each warp, then the eight warps.
//         CHECK: ld.global.nc.v4.b32
// CHECK-COUNT-5: shfl.sync.bfly.b32
//         CHECK: st.shared.b32
//         CHECK: bar.sync 0;
// CHECK-COUNT-7: ld.shared.b32
tb.variable state @x : tensor<100x8192xf32>
tb.variable state @sum : tensor<100xf32>
func.func @update() {
  %x = tb.load @x : tensor<100x8192xf32>
  %sum = tb.reduce sum %x {axes = array<i64: 1>} : (tensor<100x8192xf32>) -> tensor<100xf32>
  tb.store @sum, %sum : tensor<100xf32>
  return
}

//--- short_rows.mlir
// Eight rows share a warp, and need no barrier.
// CHECK-COUNT-2: shfl.sync.bfly.b32
//     CHECK-NOT: shfl
tb.variable state @x : tensor<1000x16xf32>
tb.variable state @sum : tensor<1000xf32>
func.func @update() {
  %x = tb.load @x : tensor<1000x16xf32>
  %sum = tb.reduce sum %x {axes = array<i64: 1>} : (tensor<1000x16xf32>) -> tensor<1000xf32>
  tb.store @sum, %sum : tensor<1000xf32>
  return
}

//--- transpose.mlir
// A tile of 32 x 33 floats.
//         CHECK: .shared .align 16 .b8 {{.+}}[4224];
// CHECK-COUNT-4: st.shared.b32
//         CHECK: bar.sync 0;
// CHECK-COUNT-4: ld.shared.b32
tb.variable state @x : tensor<256x512xf32>
tb.variable state @y : tensor<512x256xf32>
func.func @update() {
  %x = tb.load @x : tensor<256x512xf32>
  %y = tb.transpose %x {permutation = array<i64: 1, 0>} : (tensor<256x512xf32>) -> tensor<512x256xf32>
  tb.store @y, %y : tensor<512x256xf32>
  return
}

//--- scatter.mlir
// CHECK-DAG: vote.sync.ballot.b32
// CHECK-DAG: shfl.sync.idx.b32
// CHECK-DAG: ld.global.nc.v4.b32
// CHECK-DAG: st.global.v4.b32
tb.variable state @rows : tensor<1000x128xf32>
tb.variable state @ids : tensor<1000xi32>
tb.variable state @table : tensor<50000x128xf32>
func.func @update() {
  %rows = tb.load @rows : tensor<1000x128xf32>
  %ids = tb.load @ids : tensor<1000xi32>
  %table = tb.scatter_add %rows, %ids {batch_rank = 0}
      : (tensor<1000x128xf32>, tensor<1000xi32>) -> tensor<50000x128xf32>
  tb.store @table, %table : tensor<50000x128xf32>
  return
}

//--- math.mlir
// libdevice is inlined, and roots and quotients are rounded as IEEE asks.
//     CHECK: .target sm_90
// CHECK-NOT: {{\.extern|call}}
//     CHECK: ex2.approx
//     CHECK: sqrt.rn.f32
//     CHECK: div.rn.f32
tb.variable state @x : tensor<f32>
func.func @update() {
  %x = tb.load @x : tensor<f32>
  %e = tb.exp %x : tensor<f32>
  %root = tb.sqrt %e : tensor<f32>
  %y = tb.div %root, %x : tensor<f32>
  tb.store @x, %y : tensor<f32>
  return
}
