// RUN: dtc-opt %s --split-input-file --dtc-interpret=rows=1 -o /dev/null | FileCheck %s

// Views, in-place launches, a skipped launch and a sum over the ranks, one of which has no rows.
module attributes {dist.mesh = {data = 2}, train.batch_size = 2} {
  exec.kernel @negate(%x: tensor<2xf32>) -> tensor<2xf32> {
    %0 = train.neg %x : tensor<2xf32>
    exec.yield %0 : tensor<2xf32>
  }
  func.func @step() -> (memref<2xf32>, memref<2xf32>, memref<2xf32>) {
    %table = exec.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
    %column = exec.view %table : memref<2xf32, strided<[2], offset: 1>>
    %a = exec.alloc 8
    %b = exec.alloc 8
    %c = exec.alloc 8
    %always = exec.view %a : memref<2xf32>
    %skipped = exec.view %b : memref<2xf32>
    %sum = exec.view %c : memref<2xf32>
    exec.launch @negate(%column) into (%always)
        : (memref<2xf32, strided<[2], offset: 1>>) -> memref<2xf32>
    exec.sweep {
      exec.launch @negate(%always) into (%skipped) : (memref<2xf32>) -> memref<2xf32>
      exec.launch @negate(%always) into (%sum) : (memref<2xf32>) -> memref<2xf32>
    } {exec.slot = 0}
    exec.clear_if_empty [0] %sum : memref<2xf32>
    %ticket = exec.all_reduce "data" %sum : memref<2xf32>
    exec.launch @negate(%always) into (%always) : (memref<2xf32>) -> memref<2xf32>
    exec.wait %ticket
    return %always, %skipped, %sum : memref<2xf32>, memref<2xf32>, memref<2xf32>
  }
}

//      CHECK: rank 0: result 0 = [2, 4]
// CHECK-NEXT: rank 0: result 1 = [2, 4]
// CHECK-NEXT: rank 0: result 2 = [2, 4]
// CHECK-NEXT: rank 1: result 0 = [2, 4]
// CHECK-NEXT: rank 1: result 1 = [nan, nan]
// CHECK-NEXT: rank 1: result 2 = [2, 4]

// -----

// Buffers that the plan puts in one place share their bytes.
module attributes {exec.arena_bytes = 128, train.batch_size = 1} {
  exec.kernel @seven() -> tensor<f32> {
    %0 = train.constant dense<7.0> : tensor<f32>
    exec.yield %0 : tensor<f32>
  }
  func.func @step() -> memref<2xf32> {
    %a = exec.alloc 8 at 64
    %b = exec.alloc 4 at 64
    %pair = exec.view %a : memref<2xf32>
    %one = exec.view %b : memref<f32>
    exec.launch @seven() into (%one) : () -> memref<f32>
    return %pair : memref<2xf32>
  }
}

// CHECK: step 1: result 0 = [7, nan]
