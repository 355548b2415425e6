// RUN: dtc-opt %s --verify-roundtrip | FileCheck %s

// CHECK: train.state optimizer @residual per_replica : tensor<2xf32>
train.state optimizer @residual per_replica : tensor<2xf32> = 0.0

// CHECK-LABEL: @tensors
func.func @tensors(%flag: tensor<i1>, %x: tensor<?x2xbf16>, %tape: tensor<?x4x2xbf16>,
                   %trip: tensor<i64>) {
  // CHECK: train.while "refine" %arg0 max_trips 4{{ ?}}(%arg1) :
  %0 = train.while "refine" %flag max_trips 4 (%x)
      : (tensor<i1>, tensor<?x2xbf16>) -> tensor<?x2xbf16> {
  ^body(%current: tensor<?x2xbf16>):
    // CHECK: train.if %arg0 : (tensor<i1>) -> tensor<?x2xbf16> {
    %1 = train.if %flag : (tensor<i1>) -> tensor<?x2xbf16> {
      train.yield %current : tensor<?x2xbf16>
    // CHECK: } else {
    } else {
      train.yield %x : tensor<?x2xbf16>
    }
    train.yield %flag, %1 : tensor<i1>, tensor<?x2xbf16>
  }
  // CHECK: train.tape_write %arg2[%arg3], %0 :
  %2 = train.tape_write %tape[%trip], %0
      : (tensor<?x4x2xbf16>, tensor<i64>, tensor<?x2xbf16>) -> tensor<?x4x2xbf16>
  // CHECK: train.tape_read %1[%arg3] :
  %3 = train.tape_read %2[%trip] : (tensor<?x4x2xbf16>, tensor<i64>) -> tensor<?x2xbf16>
  return
}

// CHECK-LABEL: @buffers
func.func @buffers(%flag: memref<i1>) {
  // CHECK: exec.loop "refine" %arg0 max_trips 4 : memref<i1> {
  exec.loop "refine" %flag max_trips 4 : memref<i1> {
    // CHECK: exec.branch %arg0 : memref<i1> {
    exec.branch %flag : memref<i1> {
    } else {
      // CHECK: exec.alloc 8 host at 64
      %0 = exec.alloc 8 host at 64
    }
  }
  return
}
