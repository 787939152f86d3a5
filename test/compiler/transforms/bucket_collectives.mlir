// RUN: tb-opt %s --tb-bucket-collectives=bucket-bytes=512 | FileCheck %s

// A bare op stands for a kernel here, which keeps the cases short.

!t = tensor<64xf32>
!big = tensor<512x64xf32>

tb.variable input @x : !t
tb.variable input @count : tensor<64xi64>
tb.variable staged @a : !t
tb.variable staged @b : !t
tb.variable staged @c : !t
tb.variable staged @total : tensor<64xi64>
tb.variable output @y : !big

// Two tensors of 256 bytes fill a bucket.
// CHECK-LABEL: @full_bucket_starts_at_once_and_is_awaited_last
//       CHECK: %[[A:.+]] = tb.exp
//  CHECK-NEXT: %[[B:.+]] = tb.sin
//  CHECK-NEXT: %[[FIRST:.+]]:2 = tb.all_reduce_start %[[A]], %[[B]]
//  CHECK-NEXT: %[[C:.+]] = tb.cos
//  CHECK-NEXT: %[[SECOND:.+]] = tb.all_reduce_start %[[C]]
//  CHECK-NEXT: %[[AB:.+]]:2 = tb.all_reduce_wait %[[FIRST]]#0, %[[FIRST]]#1
//  CHECK-NEXT: tb.store @a, %[[AB]]#0
//  CHECK-NEXT: tb.store @b, %[[AB]]#1
//  CHECK-NEXT: tb.all_reduce_wait %[[SECOND]]
func.func @full_bucket_starts_at_once_and_is_awaited_last() {
  %x = tb.load @x : !t
  %a = tb.exp %x : !t
  %sum_a = tb.all_reduce %a : !t
  tb.store @a, %sum_a : !t
  %b = tb.sin %x : !t
  %sum_b = tb.all_reduce %b : !t
  tb.store @b, %sum_b : !t
  %c = tb.cos %x : !t
  %sum_c = tb.all_reduce %c : !t
  tb.store @c, %sum_c : !t
  return
}

// CHECK-LABEL: @element_types_stay_apart
//       CHECK: tb.all_reduce_start {{.+}} : (tensor<64xf32>) ->
//       CHECK: tb.all_reduce_start {{.+}} : (tensor<64xi64>) ->
func.func @element_types_stay_apart() {
  %x = tb.load @x : !t
  %sum = tb.all_reduce %x : !t
  tb.store @a, %sum : !t
  %count = tb.load @count : tensor<64xi64>
  %total = tb.all_reduce %count : tensor<64xi64>
  tb.store @total, %total : tensor<64xi64>
  return
}

// CHECK-LABEL: @small_reader_does_not_close_the_bucket
//       CHECK: tb.all_reduce_start %{{.+}}, %{{.+}} :
//  CHECK-NEXT: tb.all_reduce_wait
//  CHECK-NEXT: tb.neg
func.func @small_reader_does_not_close_the_bucket() {
  %x = tb.load @x : !t
  %sum_a = tb.all_reduce %x : !t
  %a = tb.neg %sum_a : !t
  tb.store @a, %a : !t
  %b = tb.sin %x : !t
  %sum_b = tb.all_reduce %b : !t
  tb.store @b, %sum_b : !t
  return
}

// Putting the product off would keep %big alive, so it waits, and the broadcast comes with it.
// CHECK-LABEL: @large_reader_waits_where_it_stands
//       CHECK: tb.all_reduce_start
//  CHECK-NEXT: tb.broadcast
//  CHECK-NEXT: tb.all_reduce_wait
//  CHECK-NEXT: tb.broadcast
//  CHECK-NEXT: tb.mul
//       CHECK: tb.all_reduce_start
func.func @large_reader_waits_where_it_stands() {
  %x = tb.load @x : !t
  %sum = tb.all_reduce %x : !t
  %scale = tb.broadcast %sum {axes = array<i64: 1>} : (!t) -> !big
  %big = tb.broadcast %x {axes = array<i64: 1>} : (!t) -> !big
  %y = tb.mul %big, %scale : !big
  tb.store @y, %y : !big
  %later = tb.all_reduce %x : !t
  tb.store @a, %later : !t
  return
}

// CHECK-LABEL: @sum_of_a_sum_takes_two_buckets
//       CHECK: tb.all_reduce_start
//  CHECK-NEXT: %[[ONCE:.+]] = tb.all_reduce_wait
//  CHECK-NEXT: tb.all_reduce_start %[[ONCE]]
//  CHECK-NEXT: tb.all_reduce_wait
func.func @sum_of_a_sum_takes_two_buckets() {
  %x = tb.load @x : !t
  %once = tb.all_reduce %x : !t
  %twice = tb.all_reduce %once : !t
  tb.store @a, %twice : !t
  return
}

// CHECK-LABEL: @unused_sum_is_still_exchanged
//       CHECK: tb.all_reduce_start
//  CHECK-NEXT: tb.all_reduce_wait
func.func @unused_sum_is_still_exchanged() {
  %x = tb.load @x : !t
  %sum = tb.all_reduce %x : !t
  return
}

// The wait for a sum that the model reads does not wait for the gradient before it.
// CHECK-LABEL: @read_sum_has_a_bucket_of_its_own
//       CHECK: %[[GRADIENT:.+]] = tb.all_reduce_start %{{[0-9]+}} :
//       CHECK: %[[STATISTIC:.+]] = tb.all_reduce_start %{{[0-9]+}} :
//       CHECK: tb.all_reduce_wait %[[STATISTIC]]
//       CHECK: tb.mul
//       CHECK: tb.all_reduce_wait %[[GRADIENT]]
func.func @read_sum_has_a_bucket_of_its_own() {
  %x = tb.load @x : !t
  %gradient = tb.all_reduce %x : !t
  tb.store @a, %gradient : !t
  %statistic = tb.all_reduce %x : !t
  %scale = tb.broadcast %statistic {axes = array<i64: 1>} : (!t) -> !big
  %big = tb.broadcast %x {axes = array<i64: 1>} : (!t) -> !big
  %y = tb.mul %big, %scale : !big
  tb.store @y, %y : !big
  return
}

// CHECK-LABEL: @messages_of_any_type_share_a_bucket_and_are_decoded_last
//       CHECK: %[[START:.+]]:2 = tb.all_gather_start {{.+}} : (tensor<1x64xf32>, tensor<1x64xi64>)
//  CHECK-NEXT: tb.exp
//       CHECK: tb.all_gather_wait %[[START]]#0, %[[START]]#1
//  CHECK-NEXT: tb.scan
func.func @messages_of_any_type_share_a_bucket_and_are_decoded_last(
    %values: tensor<1x64xf32>, %codes: tensor<1x64xi64>, %first: !big) {
  %all_values = tb.all_gather %values : tensor<1x64xf32>
  %all_codes = tb.all_gather %codes : tensor<1x64xi64>
  %last = tb.scan 1 from %first over %all_values, %all_codes {over_ranks}
      : (!big, tensor<1x64xf32>, tensor<1x64xi64>) -> !big {
  ^bb0(%total: !big, %value: !t, %code: tensor<64xi64>):
    tb.yield %total : !big
  }
  tb.store @y, %last : !big
  tb.exp %first : !big
  return
}
