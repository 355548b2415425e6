// RUN: dtc-opt %s --dtc-amp='dtype=float16 level=O2' | FileCheck %s
// RUN: dtc-opt %s --dtc-amp=black=linear -o %t 2>&1 | FileCheck %s --check-prefix=NOTHING
// NOTHING: warning: no op of the model may run in 16 bits

train.input @x : tensor<?x4xf32>
train.state parameter @w : tensor<4x4xf32> = #train.normal<0.5>

// An error of 256 would overflow fp16 when squared.
// CHECK: train.linear {{.*}} -> tensor<?x4xf16>
// CHECK: train.sub {{.*}} : tensor<?x4xf32>
// CHECK: train.mul {{.*}} : tensor<?x4xf32>
func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %w = train.read @w : tensor<4x4xf32>
  %0 = train.linear %x, %w : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %1 = train.sub %0, %x : tensor<?x4xf32>
  %2 = train.mul %1, %1 : tensor<?x4xf32>
  %loss = train.mean %2 over [0, 1] : (tensor<?x4xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
