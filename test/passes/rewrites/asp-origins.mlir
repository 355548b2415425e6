// RUN: dtc-opt %s --dtc-training-step --dtc-asp --verify-diagnostics | FileCheck %s

!rows = tensor<?x4xf32>
!weight = tensor<4x4xf32>

train.input @x : !rows
train.state parameter @either : !weight = #train.normal<0.5>
train.state parameter @or : !weight = #train.normal<0.5>
train.state parameter @flat : tensor<16xf32> = #train.normal<0.5>

// CHECK:     @"either:mask"
// CHECK:     @"or:mask"
// CHECK-NOT: @"flat:mask"
func.func @model() -> tensor<f32> {
  %x = train.read @x : !rows
  %sum = train.reduce sum %x over [0, 1] : (!rows) -> tensor<f32>
  %flag = train.cast %sum : (tensor<f32>) -> tensor<i1>
  %chosen = train.if %flag : (tensor<i1>) -> !weight {
    %w = train.read @either : !weight
    train.yield %w : !weight
  } else {
    %w = train.read @or : !weight
    train.yield %w : !weight
  }
  %0 = train.linear %x, %chosen : (!rows, !weight) -> !rows
  %flat = train.read @flat : tensor<16xf32>
  %reshaped = train.reshape %flat : (tensor<16xf32>) -> !weight
  // expected-warning @+1 {{asp cannot prune this layer's weight}}
  %1 = train.linear %0, %reshaped : (!rows, !weight) -> !rows
  %loss = train.mean %1 over [0, 1] : (!rows) -> tensor<f32>
  return %loss : tensor<f32>
}
