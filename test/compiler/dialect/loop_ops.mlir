// RUN: tb-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @round_trip
// CHECK: tb.scan 3 reverse from %{{.+}} over %{{.+}} with %{{.+}} :
func.func @round_trip(%a: tensor<2xf32>, %xs: tensor<3xi32>, %w: tensor<f64>) {
  %last, %ys = tb.scan 3 reverse from %a over %xs with %w
      : (tensor<2xf32>, tensor<3xi32>, tensor<f64>) -> (tensor<2xf32>, tensor<3xf64>) {
  ^bb0(%c: tensor<2xf32>, %x: tensor<i32>, %v: tensor<f64>):
    tb.yield %c, %v : tensor<2xf32>, tensor<f64>
  }
  return
}

// -----

func.func @other_length(%xs: tensor<4xf32>) {
  // expected-error @+1 {{needs sequences and stacks of length 3, not 'tensor<4xf32>'}}
  %ys = tb.scan 3 over %xs : (tensor<4xf32>) -> tensor<3xf32> {
  ^bb0(%x: tensor<f32>):
    tb.yield %x : tensor<f32>
  }
  return
}

// -----

func.func @no_turns(%a: tensor<f32>) {
  // expected-error @+1 {{needs 'length' of at least 1, not 0}}
  %last = tb.scan 0 from %a : (tensor<f32>) -> tensor<f32> {
  ^bb0(%c: tensor<f32>):
    tb.yield %c : tensor<f32>
  }
  return
}

// -----

func.func @carries_another_type(%a: tensor<f32>, %b: tensor<f64>) {
  // expected-error @+1 {{needs yielded values of types}}
  %last = tb.scan 2 from %a : (tensor<f32>) -> tensor<f32> {
  ^bb0(%c: tensor<f32>):
    tb.yield %b : tensor<f64>
  }
  return
}

// -----

func.func @collective(%a: tensor<f32>) {
  %last = tb.scan 2 from %a : (tensor<f32>) -> tensor<f32> {
  ^bb0(%c: tensor<f32>):
    // expected-error @+1 {{is not allowed in a loop}}
    %sum = tb.all_reduce %c : tensor<f32>
    tb.yield %sum : tensor<f32>
  }
  return
}
