// RUN: dtc-opt %s --verify-roundtrip | FileCheck %s

train.state parameter @w : tensor<2xf32> = 0.0

// CHECK: exec.kernel @negate(%arg0: tensor<2xf32>) -> tensor<2xf32> {
exec.kernel @negate(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = train.neg %x : tensor<2xf32>
  // CHECK: exec.yield %0 : tensor<2xf32>
  exec.yield %0 : tensor<2xf32>
}

// CHECK-LABEL: @tensors
func.func @tensors(%x: tensor<2xf32>) {
  // CHECK: exec.dispatch @negate(%arg0) tied [0] {exec.slot = 1 : i64} :
  %0 = exec.dispatch @negate(%x) tied [0] {exec.slot = 1} : (tensor<2xf32>) -> tensor<2xf32>
  // CHECK: exec.zero_if_empty{{ ?}}[1] %0 : tensor<2xf32>
  %1 = exec.zero_if_empty [1] %0 : tensor<2xf32>
  return
}

// CHECK-LABEL: @buffers
func.func @buffers() {
  // CHECK: exec.alloc 64 at 128
  %0 = exec.alloc 64 at 128
  // CHECK: exec.constant dense<1.000000e+00> : tensor<f32> at 0
  %1 = exec.constant dense<1.0> : tensor<f32> at 0
  // CHECK: exec.declared @w
  %2 = exec.declared @w
  // CHECK: exec.view %0 : memref<2xf32, strided<[2], offset: 3>>
  %3 = exec.view %0 : memref<2xf32, strided<[2], offset: 3>>
  %4 = exec.view %2 : memref<2xf32>
  //      CHECK: exec.sweep {
  // CHECK-NEXT:   exec.launch @negate(%3) into{{ ?}}(%4) :
  // CHECK-NEXT: }
  exec.sweep {
    exec.launch @negate(%3) into (%4) : (memref<2xf32, strided<[2], offset: 3>>) -> memref<2xf32>
  }
  // CHECK: exec.clear_if_empty{{ ?}}[0] %4 : memref<2xf32>
  exec.clear_if_empty [0] %4 : memref<2xf32>
  // CHECK: %5 = exec.all_reduce "data" %4 : memref<2xf32>
  %5 = exec.all_reduce "data" %4 : memref<2xf32>
  // CHECK: exec.wait %5
  exec.wait %5
  return
}
