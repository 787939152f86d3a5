// RUN: tb-opt %s --tb-cuda-layout --tb-simplify | FileCheck %s

// Three channels become a vector of eight, and the filter's go last.
// CHECK-LABEL: @stem
//   CHECK-DAG: %[[X:.+]] = tb.pad {{.+}} -> tensor<2x9x9x8xbf16>
//   CHECK-DAG: %[[W:.+]] = tb.transpose {{.+}} -> tensor<16x3x3x8xbf16>
//       CHECK: %[[Y:.+]] = tb.library_conv output %[[X]], %[[W]]
//       CHECK: %[[DW:.+]] = tb.library_conv filter %[[X]], %[[Y]] {{.+}} -> tensor<16x3x3x8xbf16>
//       CHECK: tb.slice %[[DW]] {{.+}} -> tensor<16x3x3x3xbf16>
//       CHECK: tb.transpose
!x = tensor<2x9x9x3xbf16>
!w = tensor<16x3x3x3xbf16>
!y = tensor<2x7x7x16xbf16>
func.func @stem(%x: !x, %w: !w) -> !w {
  %y = tb.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                       padding = array<i64: 0, 0, 0, 0>, groups = 1} : (!x, !w) -> !y
  %dw = tb.conv_filter_grad %x, %y {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                    padding = array<i64: 0, 0, 0, 0>, groups = 1} : (!x, !y) -> !w
  return %dw : !w
}

// Groups are not padded, and a depthwise filter does not move.
// CHECK-LABEL: @depthwise
//  CHECK-NEXT: tb.reshape {{.+}} -> tensor<6x3x3x1xf32>
//  CHECK-NEXT: tb.library_conv input {{.+}} -> tensor<2x9x9x6xf32>
//  CHECK-NEXT: return
func.func @depthwise(%dy: tensor<2x7x7x6xf32>, %w: tensor<6x1x3x3xf32>) -> tensor<2x9x9x6xf32> {
  %dx = tb.conv_input_grad %dy, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                    padding = array<i64: 0, 0, 0, 0>, groups = 6}
      : (tensor<2x7x7x6xf32>, tensor<6x1x3x3xf32>) -> tensor<2x9x9x6xf32>
  return %dx : tensor<2x9x9x6xf32>
}

// The library transposes for nothing, even across a cast. Ten outputs become two vectors.
// CHECK-LABEL: @dense
//   CHECK-NOT: tb.transpose
//       CHECK: tb.library_matmul {{.+}} {transpose_rhs} : (tensor<8x32xf16>, tensor<16x32xf16>)
//  CHECK-NEXT: tb.slice {{.+}} -> tensor<8x10xf16>
func.func @dense(%x: tensor<8x32xf16>, %w: tensor<10x32xf32>) -> tensor<8x10xf16> {
  %t = tb.transpose %w {permutation = array<i64: 1, 0>} : (tensor<10x32xf32>) -> tensor<32x10xf32>
  %n = tb.cast %t : tensor<32x10xf32> to tensor<32x10xf16>
  %y = tb.matmul %x, %n : (tensor<8x32xf16>, tensor<32x10xf16>) -> tensor<8x10xf16>
  return %y : tensor<8x10xf16>
}

// CHECK-LABEL: @f32_is_not_padded
//  CHECK-NEXT: tb.library_matmul %arg0, %arg1 :
//  CHECK-NEXT: return
func.func @f32_is_not_padded(%a: tensor<3x5xf32>, %b: tensor<5x7xf32>) -> tensor<3x7xf32> {
  %y = tb.matmul %a, %b : (tensor<3x5xf32>, tensor<5x7xf32>) -> tensor<3x7xf32>
  return %y : tensor<3x7xf32>
}
