// RUN: tb-opt %s --split-input-file --verify-diagnostics

func.func @gathered_outside_a_loop(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  // expected-error @+1 {{gives only sequences for a loop over the ranks}}
  %all = tb.all_gather %x : tensor<1x4xf32>
  return %all : tensor<1x4xf32>
}

// -----

func.func @loop_over_what_is_not_gathered(%zero: tensor<4xf32>, %x: tensor<1x4xf32>) {
  // expected-error @+1 {{over the ranks needs one turn, gathered sequences and no stacks}}
  tb.scan 1 from %zero over %x {over_ranks} : (tensor<4xf32>, tensor<1x4xf32>) -> tensor<4xf32> {
  ^bb0(%total: tensor<4xf32>, %one: tensor<4xf32>):
    tb.yield %one : tensor<4xf32>
  }
  return
}
