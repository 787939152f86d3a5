// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @program_in_a_function() {
  // expected-error @+1 {{expects parent op 'builtin.module'}}
  tb.program "p" {batch = 1, constants = [], train_data = [], eval_data = []}
  return
}

// -----

// expected-error @+1 {{attribute 'type' failed to satisfy constraint}}
tb.variable param @v : f32

// -----

// expected-error @+1 {{is no setting, so has no 'defaults' or 'help'}}
tb.variable param @v : tensor<f32> {defaults = array<f64: 1.0>}

// -----

// expected-error @+1 {{is no setting, so has no 'defaults' or 'help'}}
tb.variable state @v : tensor<f32> {help = "A count."}

// -----

// expected-error @+1 {{needs 2 values in 'defaults'}}
tb.variable setting @v : tensor<2xf64>

// -----

// expected-error @+1 {{needs 2 values in 'defaults'}}
tb.variable setting @v : tensor<2xf64> {defaults = array<f64: 1.0>}

// -----

// expected-error @+1 {{is no integer input, so has no 'limit'}}
tb.variable input @v : tensor<2xf32> {limit = 10}

// -----

// expected-error @+1 {{is no integer input, so has no 'limit'}}
tb.variable state @v : tensor<2xi32> {limit = 10}

// -----

// expected-error @+1 {{is no parameter, so cannot be frozen}}
tb.variable state @v : tensor<2xf32> {frozen}

// -----

// expected-error @+1 {{is no optimizer state, so cannot be per rank}}
tb.variable state @v : tensor<2xf32> {per_rank}

// -----

func.func @load_missing() {
  // expected-error @+1 {{names @v, which is no variable}}
  tb.load @v : tensor<2xf32>
  return
}

// -----

tb.variable state @v : tensor<2xf32>
func.func @load_type() {
  // expected-error @+1 {{uses @v as 'tensor<2xf64>', but it is 'tensor<2xf32>'}}
  tb.load @v : tensor<2xf64>
  return
}

// -----

func.func @store_to_function(%a: tensor<2xf32>) {
  // expected-error @+1 {{names @store_to_function, which is no variable}}
  tb.store @store_to_function, %a : tensor<2xf32>
  return
}

// -----

tb.variable state @v : tensor<2xf32>
func.func @store_type(%a: tensor<3xf32>) {
  // expected-error @+1 {{uses @v as 'tensor<3xf32>', but it is 'tensor<2xf32>'}}
  tb.store @v, %a : tensor<3xf32>
  return
}

// -----

tb.variable state @v : tensor<2xf32>
func.func @store_twice(%a: tensor<2xf32>) {
  tb.store @v, %a : tensor<2xf32>
  // expected-error @+1 {{sets @v a second time}}
  tb.store @v, %a : tensor<2xf32>
  return
}

// -----

func.func @constant_type() {
  // expected-error @+1 {{all of {value, result} have same type}}
  "tb.constant"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xf32>
  return
}

// -----

func.func @all_reduce_of_booleans(%a: tensor<2xi1>) {
  // expected-error @+1 {{64-bit signless integer values, but got 'tensor<2xi1>'}}
  tb.all_reduce %a : tensor<2xi1>
  return
}
