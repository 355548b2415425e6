// RUN: dtc-opt %s --split-input-file --dtc-interpret=states --verify-diagnostics -o /dev/null \
// RUN:   | FileCheck %s

// Ties round to even, and f16 overflows. Two bytes in a buffer hold the same number.
module attributes {train.batch_size = 1} {
  func.func @step() -> (tensor<4xbf16>, tensor<4xf16>, memref<2xbf16>) {
    %x = train.constant dense<[257.0, 259.0, 2049.0, 65520.0]> : tensor<4xf32>
    // CHECK: result 0 = [256, 260, 2048, 65536]
    %0 = train.cast %x : (tensor<4xf32>) -> tensor<4xbf16>
    // CHECK: result 1 = [257, 259, 2048, inf]
    %1 = train.cast %x : (tensor<4xf32>) -> tensor<4xf16>
    // CHECK: result 2 = [0, 1.5]
    %word = exec.constant dense<1.5> : tensor<f32>
    %halves = exec.view %word : memref<2xbf16>
    return %0, %1, %halves : tensor<4xbf16>, tensor<4xf16>, memref<2xbf16>
  }
}

// -----

// A 16-bit sum is rounded once. Rounding after each term would give 900.
module attributes {dist.mesh = {data = 7}, train.batch_size = 1} {
  func.func @step() -> tensor<bf16> {
    %x = train.constant dense<129.0> : tensor<bf16>
    // CHECK: rank 0: result 0 = 904
    %0 = dist.all_reduce "data" %x : (tensor<bf16>) -> tensor<bf16>
    return %0 : tensor<bf16>
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() -> (tensor<5xi1>, tensor<5xi1>, tensor<f32>, tensor<f32>, tensor<f32>) {
    %x = train.constant dense<[2.0, -3.0, 1.0, -2.0, 0x7FC00000]> : tensor<5xf32>
    %three = train.constant dense<3> : tensor<i64>
    %nine = train.constant dense<9> : tensor<i64>
    // CHECK: result 0 = [true, true, false, false, true]
    %0 = train.top_k %x, %three : (tensor<5xf32>, tensor<i64>) -> tensor<5xi1>
    // CHECK: result 1 = [true, true, true, true, true]
    %1 = train.top_k %x, %nine : (tensor<5xf32>, tensor<i64>) -> tensor<5xi1>

    %g = train.constant dense<2.0> : tensor<f32>
    %zero = train.constant dense<0.0> : tensor<f32>
    %half = train.constant dense<0.5> : tensor<f32>
    // m = 1 and v = 2, so the direction is 2 / (sqrt(4) + 0.5).
    // CHECK: result 2 = 0.8
    // CHECK: result 3 = 2
    %2:3 = train.adam_direction %g, %zero, %zero, %half, %half
        {beta1 = 0.5, beta2 = 0.5, epsilon = 0.5}
        : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
        -> (tensor<f32>, tensor<f32>, tensor<f32>)

    // CHECK: result 4 = 2
    %3 = train.scale_gradient %g, %half : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %4 = train.offload %3 : tensor<f32>
    %5 = train.prefetch %4 : tensor<f32>
    %6 = train.barrier %5 : tensor<f32>
    %7 = train.replica_sum %6 : (tensor<f32>) -> tensor<f32>
    return %0, %1, %2#0, %2#2, %7 : tensor<5xi1>, tensor<5xi1>, tensor<f32>, tensor<f32>, tensor<f32>
  }
}

// -----

// Each replica adds its rows to its own state, and `@finish` sums them.
module attributes {dist.mesh = {data = 2}, train.batch_size = 3} {
  train.state optimizer @own per_replica : tensor<f32> = 10.0
  train.state derived @negated : tensor<f32> = 0.0

  func.func @refresh() {
    %own = train.read @own : tensor<f32>
    %0 = train.neg %own : tensor<f32>
    train.commit { @negated = %0 : tensor<f32> }
    return
  }
  func.func @step() {
    %own = train.read @own : tensor<f32>
    %rows = train.rows {exec.slot = 0} : tensor<f32>
    %0 = train.add %own, %rows : tensor<f32>
    train.commit { @own = %0 : tensor<f32> }
    return
  }
  func.func @finish() {
    %own = train.read @own : tensor<f32>
    %one = train.constant dense<1> : tensor<i64>
    %0 = dist.sparse_all_reduce "data" %own nonzeros %one : (tensor<f32>, tensor<i64>) -> tensor<f32>
    train.commit { @own = %0 : tensor<f32> }
    return
  }
}

// CHECK: step 1, rank 0: state @own = 12
// CHECK: step 1, rank 0: state @negated = -10
// CHECK: step 1, rank 1: state @own = 11
// CHECK: finish, rank 0: state @own = 23
// CHECK: finish, rank 1: state @own = 23

// -----

module attributes {dist.mesh = {data = 2}, train.batch_size = 1} {
  func.func @step() {
    %a = exec.constant dense<[1.0, 0.0, 2.0]> : tensor<3xf32>
    %b = exec.constant dense<1> : tensor<i64>
    %x = exec.view %a : memref<3xf32>
    %count = exec.view %b : memref<i64>
    // expected-error @below {{2 elements are not zero, but at most 1 were promised}}
    %ticket = exec.all_reduce "data" %x : memref<3xf32> nonzeros %count : memref<i64>
    exec.wait %ticket
    return
  }
}

// -----

module attributes {exec.arena_bytes = 128, exec.host_offset = 64, train.batch_size = 1} {
  func.func @step() {
    // expected-error @below {{the buffer leaves the arena's host part}}
    %0 = exec.alloc 4 host at 0
    %1 = exec.view %0 : memref<f32>
    return
  }
}
