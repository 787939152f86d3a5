// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @reduce_elements(%a: tensor<2xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.reduce sum %a {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<f64>
  return
}

// -----

func.func @reduce_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{has no axis 1 in a tensor of rank 1}}
  tb.reduce max %a {axes = array<i64: 1>} : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @reduce_order(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs increasing axes, not [1, 0]}}
  tb.reduce min %a {axes = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @reduce_keeps_axis(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a result of shape [2], not [2, 1]}}
  tb.reduce sum %a {axes = array<i64: 1>} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @scatter_add_batch_rank(%a: tensor<3xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{cannot have -1 batch axes}}
  tb.scatter_add %a, %b {batch_rank = -1} : (tensor<3xf32>, tensor<3xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @scatter_add_rows(%a: tensor<3x5xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{needs rows of shape [3, 2], not [3, 5]}}
  tb.scatter_add %a, %b {batch_rank = 0} : (tensor<3x5xf32>, tensor<3xi32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @top_k_of_scalar(%a: tensor<f32>) {
  // expected-error @+1 {{needs an operand with an axis}}
  tb.top_k %a : (tensor<f32>) -> tensor<1xi32>
  return
}

// -----

func.func @top_k_rank(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a result of rank 1, not 0}}
  tb.top_k %a : (tensor<4xf32>) -> tensor<i32>
  return
}

// -----

func.func @top_k_too_many(%a: tensor<4xf32>) {
  // expected-error @+1 {{takes 5 of 4 elements}}
  tb.top_k %a : (tensor<4xf32>) -> tensor<5xi32>
  return
}

// -----

func.func @top_k_rows(%a: tensor<2x4xf32>) {
  // expected-error @+1 {{needs a result of shape [2, 1], not [3, 1]}}
  tb.top_k %a : (tensor<2x4xf32>) -> tensor<3x1xi32>
  return
}

// -----

func.func @matmul_vectors(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs operands with at least two axes}}
  tb.matmul %a, %b : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @matmul_elements(%a: tensor<2x3xf64>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.matmul %a, %b : (tensor<2x3xf64>, tensor<3x4xf32>) -> tensor<2x4xf64>
  return
}

// -----

func.func @matmul_rank(%a: tensor<5x2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{needs a right operand of rank 3, not 2}}
  tb.matmul %a, %b : (tensor<5x2x3xf32>, tensor<3x4xf32>) -> tensor<5x2x4xf32>
  return
}

// -----

func.func @matmul_depth(%a: tensor<2x3xf32>, %b: tensor<5x4xf32>) {
  // expected-error @+1 {{needs a right operand of shape [3, 4], not [5, 4]}}
  tb.matmul %a, %b : (tensor<2x3xf32>, tensor<5x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @matmul_result(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{needs a result of shape [2, 4], not [4, 2]}}
  tb.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @conv_elements(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{mixes elements of type 'f32' and 'f64'}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf64>
  return
}

// -----

func.func @conv_input_rank(%a: tensor<5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs an input of rank 4, not 3}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_filter_rank(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4xf32>) {
  // expected-error @+1 {{needs a filter of rank 4, not 2}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_output_rank(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs an output of rank 4, not 3}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<3x3x6xf32>
  return
}

// -----

func.func @conv_strides(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 2 values in 'strides', not 1}}
  tb.conv %a, %b {strides = array<i64: 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_dilations(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 2 values in 'dilations', not 1}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_padding(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 4 values in 'padding', not 2}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_zero_stride(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 'strides' of at least 1, not 0}}
  tb.conv %a, %b {strides = array<i64: 1, 0>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_zero_dilation(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 'dilations' of at least 1, not 0}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 0, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_negative_padding(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 'padding' of at least 0, not -1}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, -1, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_no_groups(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs 'groups' of at least 1, not 0}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 0}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_input_groups(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{cannot split 4 channels into 3 groups}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 3}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_output_groups(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{cannot split 6 channels into 4 groups}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 4}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_filter(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs a filter of shape [6, 2, 3, 3], not [6, 4, 3, 3]}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 2}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_does_not_fit(%a: tensor<1x5x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs an output of shape [1, 0, 3, 6], not [1, 3, 3, 6]}}
  tb.conv %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 3, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x3x3x6xf32>
  return
}

// -----

func.func @conv_input_grad(%a: tensor<1x3x3x6xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs an output of shape [1, 2, 3, 6], not [1, 3, 3, 6]}}
  tb.conv_input_grad %a, %b {strides = array<i64: 2, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x3x3x6xf32>, tensor<6x4x3x3xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv_filter_grad(%a: tensor<1x5x5x4xf32>, %b: tensor<1x3x3x6xf32>) {
  // expected-error @+1 {{needs an output of shape [1, 3, 4, 6], not [1, 3, 3, 6]}}
  tb.conv_filter_grad %a, %b {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x5x5x4xf32>, tensor<1x3x3x6xf32>) -> tensor<6x4x3x2xf32>
  return
}
