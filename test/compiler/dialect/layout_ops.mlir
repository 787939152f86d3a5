// RUN: tb-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @valid
//       CHECK: tb.library_conv output
//       CHECK: tb.library_matmul {{.+}} {transpose_lhs, transpose_rhs}
//       CHECK: tb.pair
//       CHECK: tb.reduce sum {{.+}} part_size = 3
func.func @valid(%x: tensor<2x5x5x4xbf16>, %w: tensor<6x3x2x4xbf16>, %a: tensor<4x3xf32>,
                 %b: tensor<5x4xf32>) {
  %y = tb.library_conv output %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<2x5x5x4xbf16>, tensor<6x3x2x4xbf16>) -> tensor<2x3x4x6xbf16>
  %c = tb.library_matmul %a, %b {transpose_lhs, transpose_rhs}
      : (tensor<4x3xf32>, tensor<5x4xf32>) -> tensor<3x5xf32>
  %p = tb.pair %x, %x : tensor<2x5x5x4xbf16> to tensor<2x5x5x4xi32>
  %s = tb.reduce sum %b {axes = array<i64: 0>, part_size = 3} : (tensor<5x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @filter_with_channels_first(%x: tensor<2x5x5x4xf32>, %w: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs a filter of shape [6, 4, 3, 4], not [6, 4, 3, 3]}}
  %y = tb.library_conv output %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<2x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<2x3x3x6xf32>
  return
}

// -----

func.func @not_transposed(%a: tensor<3x4xf32>, %b: tensor<4x5xf32>) {
  // expected-error @+1 {{needs a right operand of shape [4, 4], not [4, 5]}}
  %c = tb.library_matmul %a, %b {transpose_rhs}
      : (tensor<3x4xf32>, tensor<4x5xf32>) -> tensor<3x5xf32>
  return
}

// -----

func.func @parts_lack_their_axis(%x: tensor<5x4xf32>) {
  // expected-error @+1 {{needs a result of shape [2, 4], not [4]}}
  %s = tb.reduce sum %x {axes = array<i64: 0>, part_size = 3} : (tensor<5x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @pairs_give_f32(%x: tensor<1x1x1x2xi32>, %w: tensor<1x1x1x1x2x8xi32>) {
  // expected-error @+1 {{mixes elements of type 'i32' and 'f64'}}
  %y = tb.packed_conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                              padding = array<i64: 0, 0>}
      : (tensor<1x1x1x2xi32>, tensor<1x1x1x1x2x8xi32>) -> tensor<1x1x1x8xf64>
  return
}

// -----

func.func @no_arithmetic_in_16_bits(%x: tensor<4xbf16>) {
  // expected-error @+1 {{must be non-empty static tensor of}}
  %y = tb.add %x, %x : tensor<4xbf16>
  return
}

// -----

func.func @winograd_needs_4x4(%x: tensor<1x4x4x2xf32>, %w: tensor<1x1x3x3x2x8xf32>) {
  // expected-error @+1 {{needs a filter of shape [1, 1, 4, 4, 2, 8], not [1, 1, 3, 3, 2, 8]}}
  %y = tb.packed_conv winograd %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                       padding = array<i64: 0, 0>}
      : (tensor<1x4x4x2xf32>, tensor<1x1x3x3x2x8xf32>) -> tensor<1x2x2x8xf32>
  return
}

// -----

func.func @depthwise_keeps_channels(%x: tensor<1x4x4x2xf32>, %w: tensor<1x1x3x3x1x8xf32>) {
  // expected-error @+1 {{needs an output of shape [1, 2, 2, 2], not [1, 2, 2, 8]}}
  %y = tb.packed_conv depthwise %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                                        padding = array<i64: 0, 0>}
      : (tensor<1x4x4x2xf32>, tensor<1x1x3x3x1x8xf32>) -> tensor<1x2x2x8xf32>
  return
}
