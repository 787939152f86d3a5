// The cases of interpreter_test.cpp. A function returns pairs: a result, and what it must be.

tb.variable state @a : tensor<i32>
tb.variable state @b : tensor<i32>

func.func @set_a() {
  %seven = tb.constant dense<7> : tensor<i32>
  tb.store @a, %seven : tensor<i32>
  return
}

func.func @swap() {
  %a = tb.load @a : tensor<i32>
  tb.store @b, %a : tensor<i32>
  %b = tb.load @b : tensor<i32>
  tb.store @a, %b : tensor<i32>
  return
}

func.func @div() -> (tensor<6xi32>, tensor<6xi32>) {
  %a = tb.constant dense<[7, -7, 7, -7, 7, -2147483648]> : tensor<6xi32>
  %b = tb.constant dense<[2, 2, -2, -2, 0, -1]> : tensor<6xi32>
  %y = tb.div %a, %b : tensor<6xi32>
  %expected = tb.constant dense<[3, -4, -4, 3, 0, -2147483648]> : tensor<6xi32>
  return %y, %expected : tensor<6xi32>, tensor<6xi32>
}

func.func @rem() -> (tensor<6xi32>, tensor<6xi32>) {
  %a = tb.constant dense<[7, -7, 7, -7, 7, -2147483648]> : tensor<6xi32>
  %b = tb.constant dense<[2, 2, -2, -2, 0, -1]> : tensor<6xi32>
  %y = tb.rem %a, %b : tensor<6xi32>
  %expected = tb.constant dense<[1, 1, -1, -1, 7, 0]> : tensor<6xi32>
  return %y, %expected : tensor<6xi32>, tensor<6xi32>
}

// SplitMix64 from seed 0 starts with 0xE220A8397B1DCDAF and 0x6E789E6AA1B965F4.
func.func @hash() -> (tensor<2xi64>, tensor<2xi64>) {
  %a = tb.constant dense<0> : tensor<2xi64>
  %b = tb.constant dense<[0, 1]> : tensor<2xi64>
  %y = tb.hash %a, %b : tensor<2xi64>
  %expected = tb.constant dense<[8147104208329303767, 3980143261097177850]> : tensor<2xi64>
  return %y, %expected : tensor<2xi64>, tensor<2xi64>
}

func.func @max_keeps_nan() -> (tensor<3xf32>, tensor<3xf32>) {
  %a = tb.constant dense<[0x7FC00000, 1.0, 1.0]> : tensor<3xf32>
  %b = tb.constant dense<[2.0, 0x7FC00000, 2.0]> : tensor<3xf32>
  %y = tb.max %a, %b : tensor<3xf32>
  %expected = tb.constant dense<[0x7FC00000, 0x7FC00000, 2.0]> : tensor<3xf32>
  return %y, %expected : tensor<3xf32>, tensor<3xf32>
}

func.func @cast_saturates() -> (tensor<5xi32>, tensor<5xi32>) {
  %a = tb.constant dense<[-1.9, 1.9, 1.0e20, -1.0e20, 0x7FC00000]> : tensor<5xf32>
  %y = tb.cast %a : tensor<5xf32> to tensor<5xi32>
  %expected = tb.constant dense<[-1, 1, 2147483647, -2147483648, 0]> : tensor<5xi32>
  return %y, %expected : tensor<5xi32>, tensor<5xi32>
}

func.func @transpose() -> (tensor<3x2x1xi32>, tensor<3x2x1xi32>) {
  %a = tb.constant dense<[[[1, 2, 3]], [[4, 5, 6]]]> : tensor<2x1x3xi32>
  %y = tb.transpose %a {permutation = array<i64: 2, 0, 1>}
      : (tensor<2x1x3xi32>) -> tensor<3x2x1xi32>
  %expected = tb.constant dense<[[[1], [4]], [[2], [5]], [[3], [6]]]> : tensor<3x2x1xi32>
  return %y, %expected : tensor<3x2x1xi32>, tensor<3x2x1xi32>
}

func.func @pad() -> (tensor<5xi32>, tensor<5xi32>) {
  %a = tb.constant dense<[1, 2]> : tensor<2xi32>
  %b = tb.constant dense<9> : tensor<i32>
  %y = tb.pad %a, %b {starts = array<i64: 1>, strides = array<i64: 2>}
      : (tensor<2xi32>, tensor<i32>) -> tensor<5xi32>
  %expected = tb.constant dense<[9, 1, 9, 2, 9]> : tensor<5xi32>
  return %y, %expected : tensor<5xi32>, tensor<5xi32>
}

func.func @window() -> (tensor<2x3xi32>, tensor<2x3xi32>) {
  %a = tb.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>
  %y = tb.window %a {axis = 0, size = 3, stride = 2} : (tensor<6xi32>) -> tensor<2x3xi32>
  %expected = tb.constant dense<[[1, 2, 3], [3, 4, 5]]> : tensor<2x3xi32>
  return %y, %expected : tensor<2x3xi32>, tensor<2x3xi32>
}

func.func @gather() -> (tensor<2x3xi32>, tensor<2x3xi32>) {
  %a = tb.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %b = tb.constant dense<[[1, 2, 0], [-1, 0, 1]]> : tensor<2x3xi64>
  %y = tb.gather %a, %b {batch_rank = 1} : (tensor<2x2xi32>, tensor<2x3xi64>) -> tensor<2x3xi32>
  %expected = tb.constant dense<[[2, 0, 1], [0, 3, 4]]> : tensor<2x3xi32>
  return %y, %expected : tensor<2x3xi32>, tensor<2x3xi32>
}

func.func @top_k() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = tb.constant dense<[1.0, 3.0, 0x7FC00000, 3.0, 2.0]> : tensor<5xf32>
  %y = tb.top_k %a : (tensor<5xf32>) -> tensor<3xi32>
  %expected = tb.constant dense<[2, 1, 3]> : tensor<3xi32>
  return %y, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @largest() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = tb.constant dense<[3.0, 1.0, 0x7FC00000, 3.0, 3.0]> : tensor<5xf32>
  %y = tb.largest %a : (tensor<5xf32>) -> tensor<3xi32>
  %expected = tb.constant dense<[0, 2, 3]> : tensor<3xi32>
  return %y, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @largest_leaves_out_minus_infinity() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = tb.constant dense<[0xFF800000, -1.0, 0xFF800000, 0xFF800000]> : tensor<4xf32>
  %y = tb.largest %a : (tensor<4xf32>) -> tensor<3xi32>
  %expected = tb.constant dense<[1, 4, 4]> : tensor<3xi32>
  return %y, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @add_at() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = tb.constant dense<[1, 2, 3]> : tensor<3xi32>
  %i = tb.constant dense<[-1, 0, 2, 3]> : tensor<4xi32>
  %v = tb.constant dense<[10, 20, 30, 40]> : tensor<4xi32>
  %y = tb.add_at %a, %i, %v : (tensor<3xi32>, tensor<4xi32>, tensor<4xi32>) -> tensor<3xi32>
  %expected = tb.constant dense<[21, 2, 33]> : tensor<3xi32>
  return %y, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @matmul() -> (tensor<2x1xf32>, tensor<2x1xf32>) {
  %a = tb.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = tb.constant dense<[[1.0], [10.0]]> : tensor<2x1xf32>
  %y = tb.matmul %a, %b : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  %expected = tb.constant dense<[[21.0], [43.0]]> : tensor<2x1xf32>
  return %y, %expected : tensor<2x1xf32>, tensor<2x1xf32>
}

// The taps are columns (-1, 1) and (1, 3), and each channel is a group.
func.func @conv() -> (tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>) {
  %a = tb.constant dense<[[[[1.0, 5.0], [2.0, 6.0], [3.0, 7.0], [4.0, 8.0]]]]> : tensor<1x1x4x2xf32>
  %b = tb.constant dense<[[[[1.0, 10.0]]], [[[100.0, 1000.0]]]]> : tensor<2x1x1x2xf32>
  %y = tb.conv %a, %b {strides = array<i64: 1, 2>, dilations = array<i64: 1, 2>,
      padding = array<i64: 0, 0, 1, 0>, groups = 2}
      : (tensor<1x1x4x2xf32>, tensor<2x1x1x2xf32>) -> tensor<1x1x2x2xf32>
  %expected = tb.constant dense<[[[[20.0, 6000.0], [42.0, 8600.0]]]]> : tensor<1x1x2x2xf32>
  return %y, %expected : tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>
}

// The same, in panels of two columns, of which the second is ignored.
func.func @packed_conv() -> (tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>) {
  %a = tb.constant dense<[[[[1.0, 5.0], [2.0, 6.0], [3.0, 7.0], [4.0, 8.0]]]]> : tensor<1x1x4x2xf32>
  %b = tb.constant dense<[[[[[[1.0, 9.0]], [[10.0, 9.0]]]]], [[[[[100.0, 9.0]], [[1000.0, 9.0]]]]]]>
      : tensor<2x1x1x2x1x2xf32>
  %y = tb.packed_conv %a, %b {strides = array<i64: 1, 2>, dilations = array<i64: 1, 2>,
      padding = array<i64: 0, 1>}
      : (tensor<1x1x4x2xf32>, tensor<2x1x1x2x1x2xf32>) -> tensor<1x1x2x2xf32>
  %expected = tb.constant dense<[[[[20.0, 6000.0], [42.0, 8600.0]]]]> : tensor<1x1x2x2xf32>
  return %y, %expected : tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>
}

// The digits of a number, from the last: each turn sees those after it.
func.func @scan() -> (tensor<i32>, tensor<i32>, tensor<3xi32>, tensor<3xi32>) {
  %zero = tb.constant dense<0> : tensor<i32>
  %ten = tb.constant dense<10> : tensor<i32>
  %digits = tb.constant dense<[1, 2, 3]> : tensor<3xi32>
  %last, %seen = tb.scan 3 reverse from %zero over %digits
      : (tensor<i32>, tensor<3xi32>) -> (tensor<i32>, tensor<3xi32>) {
  ^bb0(%number: tensor<i32>, %digit: tensor<i32>):
    %shifted = tb.mul %number, %ten : tensor<i32>
    %next = tb.add %shifted, %digit : tensor<i32>
    tb.yield %next, %number : tensor<i32>, tensor<i32>
  }
  %all = tb.constant dense<321> : tensor<i32>
  %before = tb.constant dense<[32, 3, 0]> : tensor<3xi32>
  return %last, %all, %seen, %before : tensor<i32>, tensor<i32>, tensor<3xi32>, tensor<3xi32>
}
