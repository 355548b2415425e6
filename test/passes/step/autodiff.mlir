// RUN: dtc-opt %s --dtc-build-step --dtc-autodiff | FileCheck %s
// RUN: dtc-opt %s --dtc-check-gradients
// RUN: not dtc-opt %s --dtc-freeze=patterns=used --dtc-build-step --dtc-autodiff 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NOTHING

train.input @x : tensor<?x4xf32>
train.state parameter @used : tensor<4x4xf32> = #train.normal<0.5>
train.state frozen @fixed : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @unused : tensor<4xf32> = 1.0

// Of the activations, only tanh's result is saved. Reads are made again.
// CHECK-LABEL: func.func private @forward
// CHECK:         %[[TANH:.*]] = train.tanh
// CHECK:         return {{.*}}%[[TANH]]

// The frozen weight passes a gradient on and gets none; the input needs none.
// CHECK-LABEL: func.func private @backward
// CHECK-NOT:     train.matmul
// CHECK:         train.matmul "bo,oi->bi" %{{.*}}, %fixed
// CHECK-NOT:     train.matmul
// CHECK:         train.matmul "bo,bi->oi" %{{.*}}, %x
// CHECK-NEXT:    return

// CHECK-LABEL: func.func @step
// CHECK-SAME:    {train.gradient_of = @used}) {

// NOTHING: there is nothing to train
func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %used = train.read @used : tensor<4x4xf32>
  %fixed = train.read @fixed : tensor<4x4xf32>
  %0 = train.linear %x, %used : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %1 = train.tanh %0 : tensor<?x4xf32>
  %2 = train.linear %1, %fixed : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %loss = train.mean %2 over [0, 1] : (tensor<?x4xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
