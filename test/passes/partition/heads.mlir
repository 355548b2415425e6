// RUN: not dtc-opt %s --dtc-training-step=batch-size=2 --dtc-tensor-parallel=ranks=4 2>&1 \
// RUN:   | FileCheck %s

// The degrees that an error offers fit every attention, and not only the first that fails.
!six = tensor<?x2x6x2xf32>
!four = tensor<?x2x4x3xf32>
train.input @x : tensor<?x2x12xf32>
train.state parameter @w : tensor<12x12xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x2x12xf32>
  %w = train.read @w : tensor<12x12xf32>
  %0 = train.linear %x, %w : (tensor<?x2x12xf32>, tensor<12x12xf32>) -> tensor<?x2x12xf32>
  %1 = train.reshape %0 : (tensor<?x2x12xf32>) -> !six
  // CHECK: heads.mlir:[[#@LINE+1]]:{{.*}} 6 key/value heads {{.*}} can be 1 or 2{{$}}
  %2:2 = train.attention %1, %1, %1 scale 0.5 : (!six, !six, !six) -> (!six, tensor<?x6x2xf32>)
  %3 = train.reshape %2#0 : (!six) -> !four
  %4:2 = train.attention %3, %3, %3 scale 0.5 : (!four, !four, !four) -> (!four, tensor<?x4x2xf32>)
  %loss = train.mean %4#0 over [0, 1, 2, 3] : (!four) -> tensor<f32>
  return %loss : tensor<f32>
}
