// RUN: tb-opt %s --tb-differentiate --tb-simplify | FileCheck %s --implicit-check-not=tb.reduce

// Differentiation and simplification together give the backward pass that one would write by hand:
// two sums over the batch, of which the mean shares one with the bias.

!big = tensor<4x5x6x8xf32>
!channels = tensor<8xf32>

// CHECK-LABEL: @masked_batch_norm_relu
// CHECK-COUNT-2: tb.reduce sum
//       CHECK: %[[CENTRED:.+]] = tb.sub %arg0
//       CHECK: %[[G:.+]] = tb.select %{{.+}}, %arg1
//  CHECK-NEXT: %[[BIAS:.+]] = tb.reduce sum %[[G]]
//  CHECK-NEXT: %[[PRODUCT:.+]] = tb.mul %[[G]], %[[CENTRED]]
//       CHECK: tb.reduce sum %[[PRODUCT]]
//       CHECK: return {{.+}}, %[[BIAS]] :
func.func @masked_batch_norm_relu(%x: !big, %dy: !big, %real: tensor<4xi1>, %count: tensor<f32>,
                                  %weight: !channels, %bias: !channels)
    -> (!big, !channels, !channels) {
  %zero = tb.constant dense<0.0> : !big
  %epsilon = tb.constant dense<1.0e-5> : !channels
  %mask = tb.broadcast %real {axes = array<i64: 0>} : (tensor<4xi1>) -> tensor<4x5x6x8xi1>
  %n = tb.broadcast %count {axes = array<i64>} : (tensor<f32>) -> !channels
  %m = tb.select %mask, %x, %zero : !big
  %sum = tb.reduce sum %m {axes = array<i64: 0, 1, 2>} : (!big) -> !channels
  %mean = tb.div %sum, %n : !channels
  %square = tb.mul %m, %m : !big
  %squares = tb.reduce sum %square {axes = array<i64: 0, 1, 2>} : (!big) -> !channels
  %meanSquare = tb.div %squares, %n : !channels
  %squareMean = tb.mul %mean, %mean : !channels
  %variance = tb.sub %meanSquare, %squareMean : !channels
  %safe = tb.add %variance, %epsilon : !channels
  %deviation = tb.sqrt %safe : !channels
  %scale = tb.div %weight, %deviation : !channels
  %means = tb.broadcast %mean {axes = array<i64: 3>} : (!channels) -> !big
  %centred = tb.sub %x, %means : !big
  %scales = tb.broadcast %scale {axes = array<i64: 3>} : (!channels) -> !big
  %scaled = tb.mul %centred, %scales : !big
  %biases = tb.broadcast %bias {axes = array<i64: 3>} : (!channels) -> !big
  %shifted = tb.add %scaled, %biases : !big
  %y = tb.max %shifted, %zero : !big
  %weighted = tb.mul %y, %dy : !big
  %loss = tb.reduce sum %weighted {axes = array<i64: 0, 1, 2, 3>} : (!big) -> tensor<f32>
  %d:3 = tb.gradient %loss wrt %x, %weight, %bias
      : (tensor<f32>, !big, !channels, !channels) -> (!big, !channels, !channels)
  return %d#0, %d#1, %d#2 : !big, !channels, !channels
}
