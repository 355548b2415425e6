// RUN: dtc-opt %s --split-input-file --dtc-interpret=rows=1 -o /dev/null | FileCheck %s

// Each rank holds 2^rank, so a sum spells out its group.
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2, tensor = 2}, train.batch_size = 1} {
  train.state derived @data : tensor<i64> = #train.coordinate<"data">
  train.state derived @tensor : tensor<i64> = #train.coordinate<"tensor">
  func.func @startup() {
    return
  }
  func.func @step() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
    %powers = train.constant dense<[[1.0], [2.0], [4.0], [8.0], [16.0], [32.0], [64.0], [128.0]]>
        : tensor<8x1xf32>
    %d = train.read @data : tensor<i64>
    %t = train.read @tensor : tensor<i64>
    %twice = train.add %d, %d : tensor<i64>
    %rank = train.add %twice, %t : tensor<i64>
    %row = train.embedding %powers, %rank : (tensor<8x1xf32>, tensor<i64>) -> tensor<1xf32>
    %x = train.reshape %row : (tensor<1xf32>) -> tensor<f32>
    // CHECK: rank 5: result 0 = 170
    %0 = dist.all_reduce "data" %x : (tensor<f32>) -> tensor<f32>
    // CHECK: rank 5: result 1 = 160
    %1 = dist.all_reduce "shard" %x : (tensor<f32>) -> tensor<f32>
    // CHECK: rank 5: result 2 = 34
    %2 = dist.all_reduce "copy" %x : (tensor<f32>) -> tensor<f32>
    // CHECK: rank 5: result 3 = 48
    %3 = dist.all_reduce "tensor" %x : (tensor<f32>) -> tensor<f32>
    // CHECK: rank 5: result 4 = 128
    %4 = dist.all_reduce "data" max %x : (tensor<f32>) -> tensor<f32>
    return %0, %1, %2, %3, %4 : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  func.func @step() -> (tensor<4xf32>, tensor<8xf32>, tensor<2xf32>, tensor<2xf32>) {
    %whole = train.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
    // CHECK: rank 1: result 0 = [3, 4, 7, 8]
    %piece = dist.take "tensor" %whole along [0] groups [2] : (tensor<8xf32>) -> tensor<4xf32>
    // CHECK: rank 1: result 1 = [1, 2, 5, 6, 3, 4, 7, 8]
    %joined = dist.all_gather "tensor" %piece along [0] groups [1] : (tensor<4xf32>) -> tensor<8xf32>
    // CHECK: rank 1: result 2 = [12, 14]
    %sum = dist.reduce_scatter "tensor" %piece along [0] groups [1] : (tensor<4xf32>) -> tensor<2xf32>

    %nans = train.constant dense<[0x7FC00000, 1.0, 1.0, 0x7FC00000]> : tensor<4xf32>
    %half = dist.take "tensor" %nans along [0] groups [1] : (tensor<4xf32>) -> tensor<2xf32>
    // CHECK: rank 1: result 3 = [nan, nan]
    %max = dist.all_reduce "tensor" max %half : (tensor<2xf32>) -> tensor<2xf32>
    return %piece, %joined, %sum, %max : tensor<4xf32>, tensor<8xf32>, tensor<2xf32>, tensor<2xf32>
  }
}

// -----

// Slot 1 is empty, so its transfer is skipped. Stage 1 stays out of the sum.
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 attributes {train.batch_size = 2, train.micro_batch_size = 1} {
    func.func @step() -> tensor<f32> {
      %x = train.constant dense<1.0> : tensor<f32>
      %y = train.constant dense<2.0> : tensor<f32>
      dist.exchange "pipeline" send (%x, %y) to [1, 1] slots [1, 0] receive from [] slots []
          : (tensor<f32>, tensor<f32>) -> ()
      // CHECK: rank 0: result 0 = 11
      %sum = dist.all_reduce "pipeline" among [0, 2] %x : (tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    }
  }
  module @stage1 attributes {train.batch_size = 2, train.micro_batch_size = 1} {
    func.func @step() -> (tensor<f32>, tensor<f32>) {
      // CHECK: rank 1: result 0 = nan
      // CHECK: rank 1: result 1 = 2
      %0:2 = dist.exchange "pipeline" send () to [] slots [] receive from [0, 0] slots [1, 0]
          : () -> (tensor<f32>, tensor<f32>)
      return %0#0, %0#1 : tensor<f32>, tensor<f32>
    }
  }
  module @stage2 attributes {train.batch_size = 2, train.micro_batch_size = 1} {
    func.func @step() -> tensor<f32> {
      %x = train.constant dense<10.0> : tensor<f32>
      // CHECK: rank 2: result 0 = 11
      %sum = dist.all_reduce "pipeline" among [0, 2] %x : (tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    }
  }
}

// -----

// On views. Two ops in flight may read one view, and replica 1 skips what is in its empty slot.
!two = memref<2xf32>
!four = memref<4xf32>
module attributes {dist.mesh = {data = 2, tensor = 2}, train.batch_size = 2} {
  func.func @step() -> (!two, !four) {
    %table = exec.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
    %a = exec.alloc 8
    %b = exec.alloc 8
    %c = exec.alloc 16
    %whole = exec.view %table : !four
    %piece = exec.view %a : !two
    %sum = exec.view %b : !two
    %joined = exec.view %c : !four
    %0 = exec.collective take "tensor" (%whole) into (%piece) along [0] groups [2] : (!four) -> !two
    %1 = exec.collective reduce_scatter "data" (%whole) into (%sum) along [0] groups [1]
        : (!four) -> !two
    exec.wait %1
    exec.wait %0
    %2 = exec.collective all_gather "tensor" (%piece) into (%joined) along [0] groups [1]
        {exec.slot = 0} : (!two) -> !four
    exec.wait %2
    // CHECK: rank 1: result 0 = [2, 4]
    // CHECK: rank 1: result 1 = [1, 3, 2, 4]
    // CHECK: rank 2: result 0 = [6, 8]
    // CHECK: rank 2: result 1 = [nan, nan, nan, nan]
    return %sum, %joined : !two, !four
  }
}

// -----

// Transfers of one exchange pass each other.
!one = memref<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 1} {
    func.func @step() -> !one {
      %a = exec.constant dense<5.0> : tensor<f32>
      %b = exec.alloc 4
      %out = exec.view %a : !one
      %in = exec.view %b : !one
      %0 = exec.exchange "pipeline" send (%out) to [1] slots [-1] receive (%in) from [1] slots [0]
          : (!one) -> !one
      exec.wait %0
      // CHECK: rank 0: result 0 = 7
      return %in : !one
    }
  }
  module @stage1 attributes {train.batch_size = 1} {
    func.func @step() -> !one {
      %a = exec.constant dense<7.0> : tensor<f32>
      %b = exec.alloc 4
      %out = exec.view %a : !one
      %in = exec.view %b : !one
      %0 = exec.exchange "pipeline" send (%out) to [0] slots [0] receive (%in) from [0] slots [-1]
          : (!one) -> !one
      exec.wait %0
      // CHECK: rank 1: result 0 = 5
      return %in : !one
    }
  }
}
