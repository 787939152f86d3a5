// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @no_elements(%a: tensor<0xf32>) {
  // expected-error @+1 {{must be non-empty static tensor of}}
  tb.neg %a : tensor<0xf32>
  return
}

// -----

func.func @dynamic_shape(%a: tensor<?xf32>) {
  // expected-error @+1 {{must be non-empty static tensor of}}
  tb.neg %a : tensor<?xf32>
  return
}

// -----

func.func @unsupported_element(%a: tensor<2xi8>) {
  // expected-error @+1 {{must be non-empty static tensor of}}
  tb.neg %a : tensor<2xi8>
  return
}

// -----

func.func @floor_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.floor %a : tensor<2xi32>
  return
}

// -----

func.func @sqrt_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.sqrt %a : tensor<2xi32>
  return
}

// -----

func.func @exp_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.exp %a : tensor<2xi32>
  return
}

// -----

func.func @log_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.log %a : tensor<2xi32>
  return
}

// -----

func.func @log1p_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.log1p %a : tensor<2xi32>
  return
}

// -----

func.func @sin_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.sin %a : tensor<2xi32>
  return
}

// -----

func.func @cos_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.cos %a : tensor<2xi32>
  return
}

// -----

func.func @tanh_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.tanh %a : tensor<2xi32>
  return
}

// -----

func.func @erf_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.erf %a : tensor<2xi32>
  return
}

// -----

func.func @pow_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit float or 64-bit float values}}
  tb.pow %a, %a : tensor<2xi32>
  return
}

// -----

func.func @neg_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.neg %a : tensor<2xi1>
  return
}

// -----

func.func @abs_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.abs %a : tensor<2xi1>
  return
}

// -----

func.func @add_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.add %a, %a : tensor<2xi1>
  return
}

// -----

func.func @sub_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.sub %a, %a : tensor<2xi1>
  return
}

// -----

func.func @mul_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.mul %a, %a : tensor<2xi1>
  return
}

// -----

func.func @div_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.div %a, %a : tensor<2xi1>
  return
}

// -----

func.func @max_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.max %a, %a : tensor<2xi1>
  return
}

// -----

func.func @min_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.min %a, %a : tensor<2xi1>
  return
}

// -----

func.func @not_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 1-bit signless integer values}}
  tb.not %a : tensor<2xi32>
  return
}

// -----

func.func @and_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 1-bit signless integer values}}
  tb.and %a, %a : tensor<2xi32>
  return
}

// -----

func.func @or_of_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 1-bit signless integer values}}
  tb.or %a, %a : tensor<2xi32>
  return
}

// -----

func.func @rem_of_floats(%a: tensor<2xf32>) {
  // expected-error @+1 {{must be non-empty static tensor of 32-bit signless integer or 64-bit}}
  tb.rem %a, %a : tensor<2xf32>
  return
}

// -----

func.func @hash_of_narrow_integers(%a: tensor<2xi32>) {
  // expected-error @+1 {{must be non-empty static tensor of 64-bit signless integer values}}
  tb.hash %a, %a : tensor<2xi32>
  return
}

// -----

func.func @implicit_broadcast(%a: tensor<2x1xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{requires the same type for all operands and results}}
  "tb.add"(%a, %b) : (tensor<2x1xf32>, tensor<2xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @implicit_conversion(%a: tensor<2xf32>, %b: tensor<2xf64>) {
  // expected-error @+1 {{requires the same type for all operands and results}}
  "tb.mul"(%a, %b) : (tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  return
}

// -----

func.func @compare_operands(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{requires all operands to have the same type}}
  "tb.compare"(%a, %b) {predicate = 0 : i32} : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xi1>
  return
}

// -----

func.func @compare_result(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{the result is boolean, in the operands' shape}}
  "tb.compare"(%a, %b) {predicate = 0 : i32} : (tensor<2xf32>, tensor<2xf32>) -> tensor<3xi1>
  return
}

// -----

func.func @select_condition(%a: tensor<i1>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{the condition is boolean, in the result's shape}}
  "tb.select"(%a, %b, %c) : (tensor<i1>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @select_alternatives(%a: tensor<2xi1>, %b: tensor<2xf32>, %c: tensor<2xi32>) {
  // expected-error @+1 {{all of {on_true, on_false, result} have same type}}
  "tb.select"(%a, %b, %c) : (tensor<2xi1>, tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @cast_shape(%a: tensor<2xf32>) {
  // expected-error @+1 {{all of {input, result} have same shape}}
  tb.cast %a : tensor<2xf32> to tensor<3xi32>
  return
}
