// The end of a step in stage 1 or 2 of ZeRO, with a norm for each tensor. The second is padded.

// DEFINE: %{inline} = dtc-decompose,canonicalize,cse,dtc-fuse,dtc-bucket-reductions
// DEFINE: %{plan} = dtc-bufferize,dtc-form-sweeps,dtc-plan-memory

// RUN: dtc-opt %s --dtc-check-meaning='pipeline=%{inline},dtc-form-segments{bytes=256},%{plan}' \
// RUN:   | FileCheck %s --implicit-check-not=exec.all_reduce
// CHECK-LABEL: func.func @step
// CHECK:      %[[A:.*]] = exec.declared @a
// CHECK:      %[[WHOLE:.*]] = exec.view %[[A]] : memref<8x8xf32>
// CHECK:      exec.collective take "shard"(%[[WHOLE]])
// The norms share one message.
// CHECK:      exec.all_reduce "shard" {{.*}} : memref<17xf64>
// Each gather lands in its parameter, and travels during the next update.
// CHECK:      %[[FIRST:.*]] = exec.collective all_gather {{.*}} into(%[[WHOLE]])
// CHECK:      exec.launch @fused
// CHECK:      exec.wait %[[FIRST]]
// CHECK:      %[[PADDED:.*]] = exec.collective all_gather
// CHECK:      exec.launch @fused
// CHECK:      exec.wait %[[PADDED]]
// CHECK:      %[[LAST:.*]] = exec.collective all_gather
// The padded one moves into its parameter as soon as it has arrived.
// CHECK:      exec.launch @copy{{.*}} -> memref<9x8xf32>
// CHECK:      exec.wait %[[LAST]]

// Start-up makes one whole tensor at a time, in the same memory.
// CHECK-LABEL: func.func @startup
// CHECK:         exec.alloc 256 at [[OFFSET:[0-9]+]]
// CHECK:         exec.alloc 256 at [[OFFSET]]

!whole = tensor<8x8xf32>
!piece = tensor<4x8xf32>
!odd = tensor<9x8xf32>
!padded = tensor<10x8xf32>
!half = tensor<5x8xf32>
#cut = #train.cut<axis = "shard", dimension = 0, groups = 1, size = 8>

module attributes {dist.mesh = {data = 2, shard = 2, copy = 1}, train.batch_size = 2} {
  train.state parameter @a : !whole = #train.loaded
  train.state parameter @b : !odd = #train.loaded
  train.state parameter @c : !whole = #train.loaded
  train.state optimizer @p {cuts = [#cut]} : !piece = 0.0
  train.state optimizer @q {cuts = [#cut]} : !piece = 0.0

  func.func @step() {
    %a = train.read @a : !whole
    %b = train.read @b : !odd
    %c = train.read @c : !whole
    %zeros = train.constant dense<0.0> : tensor<1x8xf32>
    %even = train.concat %b, %zeros axis 0 : (!odd, tensor<1x8xf32>) -> !padded
    %a0 = dist.take "shard" %a along [0] groups [1] : (!whole) -> !piece
    %b0 = dist.take "shard" %even along [0] groups [1] : (!padded) -> !half
    %c0 = dist.take "shard" %c along [0] groups [1] : (!whole) -> !piece

    %a1 = train.sum_squares %a0 : (!piece) -> tensor<f64>
    %a2 = dist.all_reduce "shard" %a1 : (tensor<f64>) -> tensor<f64>
    %a3 = train.cast %a2 : (tensor<f64>) -> tensor<f32>
    %a4 = train.broadcast %a3 to [] : (tensor<f32>) -> !piece
    %a5 = train.div %a0, %a4 : !piece

    %b1 = train.sum_squares %b0 : (!half) -> tensor<f64>
    %b2 = dist.all_reduce "shard" %b1 : (tensor<f64>) -> tensor<f64>
    %b3 = train.cast %b2 : (tensor<f64>) -> tensor<f32>
    %b4 = train.broadcast %b3 to [] : (tensor<f32>) -> !half
    %b5 = train.div %b0, %b4 : !half

    %c1 = train.sum_squares %c0 : (!piece) -> tensor<f64>
    %c2 = dist.all_reduce "shard" %c1 : (tensor<f64>) -> tensor<f64>
    %c3 = train.cast %c2 : (tensor<f64>) -> tensor<f32>
    %c4 = train.broadcast %c3 to [] : (tensor<f32>) -> !piece
    %c5 = train.div %c0, %c4 : !piece

    %a6 = dist.all_gather "shard" %a5 along [0] groups [1] : (!piece) -> !whole
    %b6 = dist.all_gather "shard" %b5 along [0] groups [1] : (!half) -> !padded
    %c6 = dist.all_gather "shard" %c5 along [0] groups [1] : (!piece) -> !whole
    %b7 = train.slice %b6 axis 0 from 0 to 9 : (!padded) -> !odd
    train.commit {
      @a = %a6 : !whole
      @b = %b7 : !odd
      @c = %c6 : !whole
    }
    return
  }

  func.func @startup() {
    %0 = train.iota 0 : tensor<8x8xi64>
    %1 = train.iota 1 : tensor<8x8xi64>
    %2 = train.cast %0 : (tensor<8x8xi64>) -> !whole
    %3 = train.cast %1 : (tensor<8x8xi64>) -> !whole
    %4 = dist.take "shard" %2 along [0] groups [1] : (!whole) -> !piece
    %5 = dist.take "shard" %3 along [0] groups [1] : (!whole) -> !piece
    train.commit {
      @p = %4 : !piece
      @q = %5 : !piece
    }
    return
  }
}
