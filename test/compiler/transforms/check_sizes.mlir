// RUN: tb-opt %s --tb-check-sizes --split-input-file --verify-diagnostics

func.func @largest_tensor_passes() {
  %i = tb.iota {axis = 0} : tensor<2147483647xi32>
  return
}

// -----

func.func @only_the_first_is_reported() {
  // expected-error @below {{a tensor of shape [65536, 32768] has more than the 2147483647 elements}}
  %i = tb.iota {axis = 0} : tensor<65536x32768xi32>
  %j = tb.neg %i : tensor<65536x32768xi32>
  return
}

// -----

// expected-error @below {{a tensor of shape [65536, 65536] has more than}}
tb.variable param @w : tensor<65536x65536xf32>
