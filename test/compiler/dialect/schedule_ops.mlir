// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @fusion_arguments(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs region arguments of types ('tensor<2xf32>'), not ('tensor<3xf32>')}}
  tb.fusion(%a) : (tensor<2xf32>) -> tensor<3xf32> {
  ^bb0(%x: tensor<3xf32>):
    tb.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @fusion_results(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs yielded values of types ('tensor<3xf32>'), not ('tensor<2xf32>')}}
  tb.fusion(%a) : (tensor<2xf32>) -> tensor<3xf32> {
  ^bb0(%x: tensor<2xf32>):
    tb.yield %x : tensor<2xf32>
  }
  return
}

// -----

func.func @fusion_captures(%a: tensor<2xf32>) {
  // expected-note @+1 {{required by region isolation constraints}}
  tb.fusion() : () -> tensor<2xf32> {
    // expected-error @+1 {{using value defined outside the region}}
    tb.yield %a : tensor<2xf32>
  }
  return
}

// -----

func.func @copy_type(%a: tensor<2xf32>) {
  // expected-error @+1 {{requires the same type for all operands and results}}
  "tb.copy"(%a) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @start_nothing() {
  // expected-error @+1 {{needs an operand}}
  tb.all_reduce_start : () -> ()
  return
}

// -----

func.func @start_without_wait(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs an 'all_reduce_wait' as the one use of each result}}
  tb.all_reduce_start %a : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

!pair = tensor<2xf64>
func.func @bucket_elements(%a: !pair, %b: tensor<2xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  %s:2 = tb.all_reduce_start %a, %b : (!pair, tensor<2xf32>) -> (!pair, tensor<2xf32>)
  tb.all_reduce_wait %s#0, %s#1 : (!pair, tensor<2xf32>) -> (!pair, tensor<2xf32>)
  return
}

// -----

func.func @wait_results(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs results of types ('tensor<2xf32>'), not ('tensor<3xf32>')}}
  tb.all_reduce_wait %a : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @wait_without_start(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs the results of one 'all_reduce_start', in order}}
  tb.all_reduce_wait %a : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

!pair = tensor<2xf32>
func.func @wait_out_of_order(%a: !pair) {
  %s:2 = tb.all_reduce_start %a, %a : (!pair, !pair) -> (!pair, !pair)
  // expected-error @+1 {{needs the results of one 'all_reduce_start', in order}}
  tb.all_reduce_wait %s#1, %s#0 : (!pair, !pair) -> (!pair, !pair)
  return
}

// -----

func.func @packed_conv_filter_rank(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs a filter of rank 6, not 4}}
  tb.packed_conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0>}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @packed_conv_groups(%a: tensor<1x5x5x4xf32>, %b: tensor<3x1x3x3x1x8xf32>) {
  // expected-error @+1 {{cannot split 4 channels into 3 groups}}
  tb.packed_conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0>}
      : (tensor<1x5x5x4xf32>, tensor<3x1x3x3x1x8xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @packed_conv_images(%a: tensor<1x5x5x4xf32>, %b: tensor<1x1x3x3x4x8xf32>) {
  // expected-error @+1 {{needs an output of shape [1, 3, 3, 6], not [2, 3, 3, 6]}}
  tb.packed_conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0>}
      : (tensor<1x5x5x4xf32>, tensor<1x1x3x3x4x8xf32>) -> tensor<2x3x3x6xf32>
  return
}

// -----

func.func @packed_conv_panels(%a: tensor<1x5x5x4xf32>, %b: tensor<1x1x3x3x4x4xf32>) {
  // expected-error @+1 {{needs a filter of shape [1, 2, 3, 3, 4, 4], not [1, 1, 3, 3, 4, 4]}}
  tb.packed_conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0>}
      : (tensor<1x5x5x4xf32>, tensor<1x1x3x3x4x4xf32>) -> tensor<1x3x3x6xf32>
  return
}
