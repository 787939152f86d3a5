// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @valid(%x: tensor<8xf32>, %v: tensor<3xf32>) -> tensor<8xf32> {
  %i = tb.largest %x : (tensor<8xf32>) -> tensor<3xi32>
  %y = tb.add_at %x, %i, %v : (tensor<8xf32>, tensor<3xi32>, tensor<3xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @largest_of_rows(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{needs an operand of rank 1, not 2}}
  tb.largest %x : (tensor<2x4xf32>) -> tensor<3xi32>
  return
}

// -----

func.func @largest_too_many(%x: tensor<4xf32>) {
  // expected-error @+1 {{takes 5 of 4 elements}}
  tb.largest %x : (tensor<4xf32>) -> tensor<5xi32>
  return
}

// -----

func.func @add_at_counts_differ(%x: tensor<8xf32>, %i: tensor<3xi32>, %v: tensor<4xf32>) {
  // expected-error @+1 {{needs values of shape [3], not [4]}}
  tb.add_at %x, %i, %v : (tensor<8xf32>, tensor<3xi32>, tensor<4xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @add_at_types_differ(%x: tensor<8xf32>, %i: tensor<3xi32>, %v: tensor<3xf64>) {
  // expected-error @+1 {{mixes elements of type}}
  tb.add_at %x, %i, %v : (tensor<8xf32>, tensor<3xi32>, tensor<3xf64>) -> tensor<8xf32>
  return
}
