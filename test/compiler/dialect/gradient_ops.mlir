// RUN: tb-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @gradient_of_vector(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs an output of rank 0, not 1}}
  tb.gradient %a wrt %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @gradient_results(%a: tensor<f32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs results of types ('tensor<2xf32>'), not ('tensor<f32>')}}
  tb.gradient %a wrt %b : (tensor<f32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @gradient_for_integers(%a: tensor<f32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{operand #1 must be variadic of non-empty static tensor of 32-bit float}}
  tb.gradient %a wrt %b : (tensor<f32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @stop_gradient_type(%a: tensor<2xf32>) {
  // expected-error @+1 {{requires the same type for all operands and results}}
  "tb.stop_gradient"(%a) : (tensor<2xf32>) -> tensor<2xf64>
  return
}

// -----

func.func @custom_gradient_argument(%a: tensor<f32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs region arguments of types ('tensor<f32>'), not ('tensor<2xf32>')}}
  tb.custom_gradient %a : tensor<f32> wrt %b : tensor<2xf32> {
  ^bb0(%g: tensor<2xf32>):
    tb.yield %g : tensor<2xf32>
  }
  return
}

// -----

func.func @custom_gradient_yield(%a: tensor<f32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs yielded values of types ('tensor<2xf32>'), not ('tensor<f32>')}}
  tb.custom_gradient %a : tensor<f32> wrt %b : tensor<2xf32> {
  ^bb0(%g: tensor<f32>):
    tb.yield %g : tensor<f32>
  }
  return
}

// -----

func.func @custom_gradient_terminator(%a: tensor<f32>) {
  // expected-error @+1 {{needs a region that ends in 'tb.yield'}}
  tb.custom_gradient %a : tensor<f32> wrt %a : tensor<f32> {
  ^bb0(%g: tensor<f32>):
    "unregistered.end"() : () -> ()
  }
  return
}

// -----

func.func @yield_outside_a_region(%a: tensor<f32>) {
  // expected-error @+1 {{expects parent op to be one of 'tb.custom_gradient, tb.fusion, tb.scan'}}
  tb.yield %a : tensor<f32>
}
