// RUN: dtc-opt %s --split-input-file --verify-roundtrip | FileCheck %s

!varying = tensor<2xf32, #dist.placed<data varying>>
!partial = tensor<2xf32, #dist.placed<data partial>>

// CHECK: dist.mesh = {data = 2 : i64, tensor = 4 : i64}
module attributes {dist.mesh = {data = 2, tensor = 4}} {
  // CHECK: tensor<8xf32, #dist.placed<tensor split(0)>>
  // CHECK-SAME: tensor<?x12xf32, #dist.placed<data varying, tensor split(1, 3)>>
  func.func private @splits(tensor<8xf32, #dist.placed<tensor split(0, 1)>>,
                            tensor<?x12xf32, #dist.placed<data varying, tensor split(1, 3)>>)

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
module attributes {dist.local, dist.mesh = {data = 2}} {
  func.func @sum(%x: tensor<2xf32>) {
    // CHECK: dist.all_reduce "data" %arg0 : (tensor<2xf32>) -> tensor<2xf32>
    %0 = dist.all_reduce "data" %x : (tensor<2xf32>) -> tensor<2xf32>
    return
  }
}
