// RUN: dtc-opt %s --split-input-file --verify-roundtrip | FileCheck %s

!varying = tensor<2xf32, #dist.placed<data varying>>
!partial = tensor<2xf32, #dist.placed<data partial>>

// CHECK: dist.mesh = {data = 2 : i64, tensor = 4 : i64}
module attributes {dist.mesh = {data = 2, tensor = 4}, dist.placed = "data"} {
  // CHECK: tensor<8xf32, #dist.placed<tensor split(0)>>
  // CHECK-SAME: tensor<?x12xf32, #dist.placed<tensor split(1, 3)>>
  func.func private @splits(tensor<8xf32, #dist.placed<tensor split(0, 1)>>,
                            tensor<?x12xf32, #dist.placed<tensor split(1, 3)>>)

  func.func @sum(%x: !varying) {
    // CHECK: dist.as_partial "data" %arg0 : {{.*}} -> tensor<2xf32, #dist.placed<data partial>>
    %0 = dist.as_partial "data" %x : (!varying) -> !partial
    // CHECK: dist.all_reduce "data" %0, %0 : {{.*}} -> (tensor<2xf32>, tensor<2xf32>)
    %1:2 = dist.all_reduce "data" %0, %0 : (!partial, !partial) -> (tensor<2xf32>, tensor<2xf32>)
    return
  }
}

// -----

// Local types have no placements.
module attributes {dist.mesh = {data = 2, pipeline = 3, tensor = 2}} {
  func.func @local(%x: tensor<2xf32>, %y: tensor<?x6xbf16>) {
    // CHECK: dist.all_reduce "data" %arg0 : (tensor<2xf32>) -> tensor<2xf32>
    %0 = dist.all_reduce "data" %x : (tensor<2xf32>) -> tensor<2xf32>
    // CHECK: dist.all_reduce "pipeline" max among [0, 2] %arg0
    %1 = dist.all_reduce "pipeline" max among [0, 2] %x : (tensor<2xf32>) -> tensor<2xf32>
    // CHECK: dist.all_gather "tensor" %arg1 along [1] groups [3]
    %2 = dist.all_gather "tensor" %y along [1] groups [3] : (tensor<?x6xbf16>) -> tensor<?x12xbf16>
    // CHECK: dist.reduce_scatter "tensor" %arg0 along [0] groups [1]
    %3 = dist.reduce_scatter "tensor" %x along [0] groups [1] : (tensor<2xf32>) -> tensor<1xf32>
    // CHECK: dist.take "tensor" %arg0 along [0] groups [1]
    %4 = dist.take "tensor" %x along [0] groups [1] : (tensor<2xf32>) -> tensor<1xf32>
    // CHECK: dist.exchange "pipeline" send(%arg1) to [1] slots [3] receive from [2] slots [-1]
    %5 = dist.exchange "pipeline" send (%y) to [1] slots [3] receive from [2] slots [-1]
        : (tensor<?x6xbf16>) -> tensor<f32>
    return
  }
}
