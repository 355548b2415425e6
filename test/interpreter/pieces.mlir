// RUN: dtc-opt %s --split-input-file --dtc-interpret=states -o /dev/null | FileCheck %s

// A loaded state has the same whole value, however it is cut.
module attributes {train.batch_size = 1} {
  // CHECK: step 1: state @w = {{.}}[[A:.*]], [[B:.*]], [[C:.*]], [[D:.*]], [[E:.*]], [[F:.*]]]
  train.state parameter @w : tensor<6xf32> = #train.loaded
  func.func @step() {
    return
  }
}

// -----

// Two groups of three are cut in two, and each piece of four is then cut in three.
module attributes {dist.mesh = {data = 3, shard = 3, copy = 1, tensor = 2}, train.batch_size = 1} {
  train.state derived @place : tensor<i64> = #train.coordinate<"shard">
  train.state parameter @w {cuts = [#train.cut<axis = "tensor", dimension = 0, groups = 2, size = 6>,
                                    #train.cut<axis = "shard", dimension = 0, groups = 1, size = 4>]}
      : tensor<2xf32> = #train.loaded
  func.func @startup() {
    return
  }
  func.func @step() -> tensor<2xf32> {
    %w = train.read @w : tensor<2xf32>
    return %w : tensor<2xf32>
  }
}

// CHECK-NEXT: rank 0: result 0 = {{.}}[[A]], [[B]]]
// CHECK-NEXT: rank 1: result 0 = {{.}}[[C]], 0]
// CHECK-NEXT: rank 2: result 0 = {{.}}[[D]], [[E]]]
// CHECK-NEXT: rank 3: result 0 = {{.}}[[F]], 0]
// CHECK-NEXT: rank 4: result 0 = [0, 0]
// CHECK-NEXT: rank 5: result 0 = [0, 0]
// CHECK-NEXT: replica 0: state @w = {{.}}[[A]], [[B]], [[C]], [[D]], [[E]], [[F]]]
// CHECK-NEXT: replica 1: state @w = {{.}}[[A]], [[B]], [[C]], [[D]], [[E]], [[F]]]
