// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @iota_axis() {
  // expected-error @+1 {{has no axis 1 in a tensor of rank 1}}
  tb.iota {axis = 1} : tensor<4xi32>
  return
}

// -----

func.func @broadcast_elements(%a: tensor<2xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.broadcast %a {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x3xf64>
  return
}

// -----

func.func @broadcast_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{has no axis 2 in a tensor of rank 2}}
  tb.broadcast %a {axes = array<i64: 2>} : (tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast_order(%a: tensor<3x2xf32>) {
  // expected-error @+1 {{needs increasing axes, not [1, 0]}}
  tb.broadcast %a {axes = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast_stretches(%a: tensor<1xf32>) {
  // expected-error @+1 {{needs an operand of shape [3], not [1]}}
  tb.broadcast %a {axes = array<i64: 1>} : (tensor<1xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @reshape_count(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{turns 6 elements into 7}}
  tb.reshape %a : (tensor<2x3xf32>) -> tensor<7xf32>
  return
}

// -----

func.func @reshape_elements(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.reshape %a : (tensor<2x3xf32>) -> tensor<6xf64>
  return
}

// -----

func.func @transpose_permutation(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of 2 axes, not [1, 1]}}
  tb.transpose %a {permutation = array<i64: 1, 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @transpose_result(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a result of shape [3, 2], not [2, 3]}}
  tb.transpose %a {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @transpose_elements(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.transpose %a {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf64>
  return
}

// -----

func.func @reverse_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{has no axis -1 in a tensor of rank 1}}
  tb.reverse %a {axes = array<i64: -1>} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @reverse_twice(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs increasing axes, not [0, 0]}}
  tb.reverse %a {axes = array<i64: 0, 0>} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @reverse_result(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs a result of shape [2], not [3]}}
  tb.reverse %a {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_elements(%a: tensor<4xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.slice %a {starts = array<i64: 0>, strides = array<i64: 1>} : (tensor<4xf32>) -> tensor<2xf64>
  return
}

// -----

func.func @slice_rank(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a result of rank 1, not 0}}
  tb.slice %a {starts = array<i64: 0>, strides = array<i64: 1>} : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @slice_starts(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 1 values in 'starts', not 2}}
  tb.slice %a {starts = array<i64: 0, 0>, strides = array<i64: 1>}
      : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @slice_strides(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 1 values in 'strides', not 0}}
  tb.slice %a {starts = array<i64: 0>, strides = array<i64>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @slice_negative_start(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 'starts' of at least 0, not -1}}
  tb.slice %a {starts = array<i64: -1>, strides = array<i64: 1>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @slice_zero_stride(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 'strides' of at least 1, not 0}}
  tb.slice %a {starts = array<i64: 0>, strides = array<i64: 0>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @slice_overruns(%a: tensor<4xf32>) {
  // expected-error @+1 {{runs past the 4 elements of axis 0}}
  tb.slice %a {starts = array<i64: 1>, strides = array<i64: 3>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @pad_fill(%a: tensor<2xf32>, %b: tensor<1xf32>) {
  // expected-error @+1 {{needs a fill of rank 0, not 1}}
  tb.pad %a, %b {starts = array<i64: 0>, strides = array<i64: 1>}
      : (tensor<2xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @pad_elements(%a: tensor<2xf64>, %b: tensor<f32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.pad %a, %b {starts = array<i64: 0>, strides = array<i64: 1>}
      : (tensor<2xf64>, tensor<f32>) -> tensor<4xf64>
  return
}

// -----

func.func @pad_overruns(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{runs past the 4 elements of axis 0}}
  tb.pad %a, %b {starts = array<i64: 3>, strides = array<i64: 1>}
      : (tensor<2xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_nothing() {
  // expected-error @+1 {{needs an operand}}
  tb.concat {axis = 0} : () -> tensor<2xf32>
  return
}

// -----

func.func @concat_axis(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{has no axis 1 in a tensor of rank 1}}
  tb.concat %a, %b {axis = 1} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_rank(%a: tensor<2xf32>, %b: tensor<2x1xf32>) {
  // expected-error @+1 {{needs an operand of rank 1, not 2}}
  tb.concat %a, %b {axis = 0} : (tensor<2xf32>, tensor<2x1xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_other_axis(%a: tensor<2x3xf32>, %b: tensor<1x4xf32>) {
  // expected-error @+1 {{needs an operand of shape [1, 3], not [1, 4]}}
  tb.concat %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<1x4xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @concat_result(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs a result of shape [5], not [4]}}
  tb.concat %a, %b {axis = 0} : (tensor<2xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @window_elements(%a: tensor<5xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.window %a {axis = 0, size = 3, stride = 2} : (tensor<5xf32>) -> tensor<2x3xf64>
  return
}

// -----

func.func @window_axis(%a: tensor<5xf32>) {
  // expected-error @+1 {{has no axis 1 in a tensor of rank 1}}
  tb.window %a {axis = 1, size = 3, stride = 2} : (tensor<5xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @window_size(%a: tensor<5xf32>) {
  // expected-error @+1 {{needs 'size' of at least 1, not 0}}
  tb.window %a {axis = 0, size = 0, stride = 2} : (tensor<5xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @window_stride(%a: tensor<5xf32>) {
  // expected-error @+1 {{needs 'stride' of at least 1, not 0}}
  tb.window %a {axis = 0, size = 3, stride = 0} : (tensor<5xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @window_too_long(%a: tensor<5xf32>) {
  // expected-error @+1 {{needs windows of shape [0, 6], not [1, 6]}}
  tb.window %a {axis = 0, size = 6, stride = 2} : (tensor<5xf32>) -> tensor<1x6xf32>
  return
}

// -----

func.func @overlap_add_axis(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{has no axis 1 in a tensor of rank 1}}
  tb.overlap_add %a {axis = 1, stride = 2} : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @overlap_add_rank(%a: tensor<6xf32>) {
  // expected-error @+1 {{needs windows of rank 2, not 1}}
  tb.overlap_add %a {axis = 0, stride = 2} : (tensor<6xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @overlap_add_windows(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs windows of shape [3, 3], not [2, 3]}}
  tb.overlap_add %a {axis = 0, stride = 2} : (tensor<2x3xf32>) -> tensor<7xf32>
  return
}

// -----

func.func @gather_batch_rank(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{cannot have 1 batch axes with a table of rank 1 and indices of rank 1}}
  tb.gather %a, %b {batch_rank = 1} : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @gather_batch(%a: tensor<2x4xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{has batch axes that differ: [2] and [3]}}
  tb.gather %a, %b {batch_rank = 1} : (tensor<2x4xf32>, tensor<3xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @gather_elements(%a: tensor<4xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.gather %a, %b {batch_rank = 0} : (tensor<4xf32>, tensor<3xi32>) -> tensor<3xf64>
  return
}

// -----

func.func @gather_rows(%a: tensor<4x2xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{needs rows of shape [3, 2], not [3]}}
  tb.gather %a, %b {batch_rank = 0} : (tensor<4x2xf32>, tensor<3xi32>) -> tensor<3xf32>
  return
}
