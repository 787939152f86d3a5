// The cases of gradient_test.cpp, which differentiates each function with respect to all of its
// arguments. Their elements are random, between 0.25 and 1 in size.

!v = tensor<7xf64>

func.func @neg(%x: !v) -> !v {
  %y = tb.neg %x : !v
  return %y : !v
}

func.func @abs(%x: !v) -> !v {
  %y = tb.abs %x : !v
  return %y : !v
}

func.func @floor(%x: !v) -> !v {
  %y = tb.floor %x : !v
  return %y : !v
}

func.func @exp(%x: !v) -> !v {
  %y = tb.exp %x : !v
  return %y : !v
}

func.func @log1p(%x: !v) -> !v {
  %size = tb.abs %x : !v
  %y = tb.log1p %size : !v
  return %y : !v
}

func.func @sin(%x: !v) -> !v {
  %y = tb.sin %x : !v
  return %y : !v
}

func.func @cos(%x: !v) -> !v {
  %y = tb.cos %x : !v
  return %y : !v
}

func.func @tanh(%x: !v) -> !v {
  %y = tb.tanh %x : !v
  return %y : !v
}

func.func @erf(%x: !v) -> !v {
  %y = tb.erf %x : !v
  return %y : !v
}

func.func @all_reduce(%x: !v) -> !v {
  %y = tb.all_reduce %x : !v
  return %y : !v
}

func.func @sqrt(%x: !v) -> !v {
  %size = tb.abs %x : !v
  %y = tb.sqrt %size : !v
  return %y : !v
}

func.func @log(%x: !v) -> !v {
  %size = tb.abs %x : !v
  %y = tb.log %size : !v
  return %y : !v
}

func.func @add(%a: !v, %b: !v) -> !v {
  %y = tb.add %a, %b : !v
  return %y : !v
}

func.func @sub(%a: !v, %b: !v) -> !v {
  %y = tb.sub %a, %b : !v
  return %y : !v
}

func.func @mul(%a: !v, %b: !v) -> !v {
  %y = tb.mul %a, %b : !v
  return %y : !v
}

func.func @div(%a: !v, %b: !v) -> !v {
  %y = tb.div %a, %b : !v
  return %y : !v
}

func.func @max(%a: !v, %b: !v) -> !v {
  %y = tb.max %a, %b : !v
  return %y : !v
}

func.func @min(%a: !v, %b: !v) -> !v {
  %y = tb.min %a, %b : !v
  return %y : !v
}

func.func @square(%x: !v) -> !v {
  %y = tb.mul %x, %x : !v
  return %y : !v
}

func.func @pow(%a: !v, %b: !v) -> !v {
  %size = tb.abs %a : !v
  %y = tb.pow %size, %b : !v
  return %y : !v
}

func.func @pow_of_negative_base(%x: !v) -> !v {
  %three = tb.constant dense<3.0> : !v
  %y = tb.pow %x, %three : !v
  return %y : !v
}

func.func @pow_of_zero(%x: !v) -> !v {
  %zero = tb.constant dense<0.0> : !v
  %size = tb.abs %x : !v
  %flat = tb.pow %zero, %size : !v
  %one = tb.pow %flat, %zero : !v
  %y = tb.mul %one, %x : !v
  return %y : !v
}

func.func @select(%a: !v, %b: !v) -> !v {
  %less = tb.compare lt %a, %b : !v
  %y = tb.select %less, %a, %b : !v
  return %y : !v
}

func.func @cast(%x: !v) -> tensor<7xf32> {
  %y = tb.cast %x : !v to tensor<7xf32>
  return %y : tensor<7xf32>
}

func.func @broadcast(%x: tensor<2x3xf64>) -> tensor<2x4x3x2xf64> {
  %y = tb.broadcast %x {axes = array<i64: 0, 2>} : (tensor<2x3xf64>) -> tensor<2x4x3x2xf64>
  return %y : tensor<2x4x3x2xf64>
}

func.func @reshape(%x: tensor<2x6xf64>) -> tensor<4x3xf64> {
  %y = tb.reshape %x : (tensor<2x6xf64>) -> tensor<4x3xf64>
  return %y : tensor<4x3xf64>
}

func.func @transpose(%x: tensor<2x3x4xf64>) -> tensor<3x4x2xf64> {
  %y = tb.transpose %x {permutation = array<i64: 1, 2, 0>}
      : (tensor<2x3x4xf64>) -> tensor<3x4x2xf64>
  return %y : tensor<3x4x2xf64>
}

func.func @reverse(%x: tensor<2x3x4xf64>) -> tensor<2x3x4xf64> {
  %y = tb.reverse %x {axes = array<i64: 0, 2>} : (tensor<2x3x4xf64>) -> tensor<2x3x4xf64>
  return %y : tensor<2x3x4xf64>
}

func.func @slice(%x: tensor<4x7xf64>) -> tensor<2x3xf64> {
  %y = tb.slice %x {starts = array<i64: 1, 0>, strides = array<i64: 1, 3>}
      : (tensor<4x7xf64>) -> tensor<2x3xf64>
  return %y : tensor<2x3xf64>
}

func.func @pad(%a: tensor<2x3xf64>, %b: tensor<f64>) -> tensor<4x8xf64> {
  %y = tb.pad %a, %b {starts = array<i64: 1, 0>, strides = array<i64: 1, 3>}
      : (tensor<2x3xf64>, tensor<f64>) -> tensor<4x8xf64>
  return %y : tensor<4x8xf64>
}

func.func @concat(%a: tensor<2x1xf64>, %b: tensor<2x3xf64>, %c: tensor<2x2xf64>)
    -> tensor<2x6xf64> {
  %y = tb.concat %a, %b, %c {axis = 1}
      : (tensor<2x1xf64>, tensor<2x3xf64>, tensor<2x2xf64>) -> tensor<2x6xf64>
  return %y : tensor<2x6xf64>
}

func.func @window(%x: tensor<2x8x2xf64>) -> tensor<2x3x3x2xf64> {
  %y = tb.window %x {axis = 1, size = 3, stride = 2} : (tensor<2x8x2xf64>) -> tensor<2x3x3x2xf64>
  return %y : tensor<2x3x3x2xf64>
}

func.func @overlap_add(%x: tensor<2x3x3x2xf64>) -> tensor<2x8x2xf64> {
  %y = tb.overlap_add %x {axis = 1, stride = 2} : (tensor<2x3x3x2xf64>) -> tensor<2x8x2xf64>
  return %y : tensor<2x8x2xf64>
}

func.func @gather(%x: tensor<2x3x2xf64>) -> tensor<2x4x2xf64> {
  %i = tb.constant dense<[[2, 0, 2, -1], [1, 3, 1, 0]]> : tensor<2x4xi32>
  %y = tb.gather %x, %i {batch_rank = 1} : (tensor<2x3x2xf64>, tensor<2x4xi32>) -> tensor<2x4x2xf64>
  return %y : tensor<2x4x2xf64>
}

func.func @scatter_add(%x: tensor<2x4x2xf64>) -> tensor<2x3x2xf64> {
  %i = tb.constant dense<[[2, 0, 2, -1], [1, 3, 1, 0]]> : tensor<2x4xi32>
  %y = tb.scatter_add %x, %i {batch_rank = 1}
      : (tensor<2x4x2xf64>, tensor<2x4xi32>) -> tensor<2x3x2xf64>
  return %y : tensor<2x3x2xf64>
}

func.func @add_at(%x: tensor<5xf64>, %v: tensor<3xf64>) -> tensor<5xf64> {
  %i = tb.constant dense<[1, 4, 5]> : tensor<3xi32>
  %y = tb.add_at %x, %i, %v : (tensor<5xf64>, tensor<3xi32>, tensor<3xf64>) -> tensor<5xf64>
  return %y : tensor<5xf64>
}

func.func @reduce(%x: tensor<2x3x4xf64>) -> tensor<3xf64> {
  %y = tb.reduce sum %x {axes = array<i64: 0, 2>} : (tensor<2x3x4xf64>) -> tensor<3xf64>
  return %y : tensor<3xf64>
}

func.func @reduce_max(%x: tensor<2x3x4xf64>) -> tensor<3xf64> {
  %y = tb.reduce max %x {axes = array<i64: 0, 2>} : (tensor<2x3x4xf64>) -> tensor<3xf64>
  return %y : tensor<3xf64>
}

func.func @reduce_min(%x: tensor<2x3x4xf64>) -> tensor<2x4xf64> {
  %y = tb.reduce min %x {axes = array<i64: 1>} : (tensor<2x3x4xf64>) -> tensor<2x4xf64>
  return %y : tensor<2x4xf64>
}

func.func @matmul(%a: tensor<2x3x4xf64>, %b: tensor<2x4x5xf64>) -> tensor<2x3x5xf64> {
  %y = tb.matmul %a, %b : (tensor<2x3x4xf64>, tensor<2x4x5xf64>) -> tensor<2x3x5xf64>
  return %y : tensor<2x3x5xf64>
}

func.func @conv(%a: tensor<2x5x4x4xf64>, %b: tensor<6x2x3x2xf64>) -> tensor<2x2x5x6xf64> {
  %y = tb.conv %a, %b {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      padding = array<i64: 1, 0, 2, 1>, groups = 2}
      : (tensor<2x5x4x4xf64>, tensor<6x2x3x2xf64>) -> tensor<2x2x5x6xf64>
  return %y : tensor<2x2x5x6xf64>
}

func.func @conv_input_grad(%a: tensor<2x2x5x6xf64>, %b: tensor<6x2x3x2xf64>)
    -> tensor<2x5x4x4xf64> {
  %y = tb.conv_input_grad %a, %b {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      padding = array<i64: 1, 0, 2, 1>, groups = 2}
      : (tensor<2x2x5x6xf64>, tensor<6x2x3x2xf64>) -> tensor<2x5x4x4xf64>
  return %y : tensor<2x5x4x4xf64>
}

func.func @conv_filter_grad(%a: tensor<2x5x4x4xf64>, %b: tensor<2x2x5x6xf64>)
    -> tensor<6x2x3x2xf64> {
  %y = tb.conv_filter_grad %a, %b {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      padding = array<i64: 1, 0, 2, 1>, groups = 2}
      : (tensor<2x5x4x4xf64>, tensor<2x2x5x6xf64>) -> tensor<6x2x3x2xf64>
  return %y : tensor<6x2x3x2xf64>
}

func.func @shared_value(%x: !v, %unused: !v) -> !v {
  %e = tb.exp %x : !v
  %s = tb.sin %e : !v
  %p = tb.mul %s, %e : !v
  %y = tb.div %p, %x : !v
  return %y : !v
}

func.func @second_derivative(%x: !v) -> !v {
  %t = tb.tanh %x : !v
  %p = tb.mul %t, %x : !v
  %sum = tb.reduce sum %p {axes = array<i64: 0>} : (!v) -> tensor<f64>
  %y = tb.gradient %sum wrt %x : (tensor<f64>, !v) -> !v
  return %y : !v
}

func.func @custom_gradient(%x: !v) -> !v {
  %sine = tb.sin %x : !v
  %y = tb.custom_gradient %sine : !v wrt %x : !v {
  ^bb0(%g: !v):
    %cosine = tb.cos %x : !v
    %dx = tb.mul %g, %cosine : !v
    tb.yield %dx : !v
  }
  return %y : !v
}

// %b takes %a's value a turn late, so its gradient is found only by going round the loop.
func.func @scan(%first: tensor<2xf64>, %xs: tensor<4x2xf64>, %w: tensor<2xf64>) -> tensor<4x2xf64> {
  %one = tb.constant dense<1.0> : tensor<2xf64>
  %last:2, %ys = tb.scan 4 from %first, %one over %xs
      : (tensor<2xf64>, tensor<2xf64>, tensor<4x2xf64>)
      -> (tensor<2xf64>, tensor<2xf64>, tensor<4x2xf64>) {
  ^bb0(%a: tensor<2xf64>, %b: tensor<2xf64>, %x: tensor<2xf64>):
    %scaled = tb.mul %a, %w : tensor<2xf64>
    %sum = tb.add %scaled, %x : tensor<2xf64>
    %next = tb.sin %sum : tensor<2xf64>
    %y = tb.mul %b, %b : tensor<2xf64>
    tb.yield %next, %a, %y : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>
  }
  return %ys : tensor<4x2xf64>
}

// The slope of the root is infinite at 0, but no gradient reaches it.
func.func @scan_beside_a_pole(%x: !v) -> !v {
  %last:2 = tb.scan 2 from %x, %x : (!v, !v) -> (!v, !v) {
  ^bb0(%a: !v, %b: !v):
    %next = tb.sin %a : !v
    %zero = tb.sub %a, %a : !v
    %root = tb.sqrt %zero : !v
    tb.yield %next, %root : !v, !v
  }
  return %last#0 : !v
}
