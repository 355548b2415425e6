// RUN: split-file %s %t
// RUN: dtc-opt %t/norm.mlir --dtc-interpret='function=f' -o /dev/null \
// RUN:   | FileCheck %t/norm.mlir --match-full-lines
// DEFINE: %{track} = dtc-opt %t/track.mlir -o /dev/null --dtc-training-step=batch-size=7
// DEFINE: %{run} = --dtc-schedule-micro-batches=size=3 --dtc-interpret='steps=1 states'
// RUN: %{track} %{run} | FileCheck %t/track.mlir
// RUN: %{track} --dtc-data-parallel=replicas=2 --dtc-localize %{run} | FileCheck %t/track.mlir
// RUN: %{track} --dtc-data-parallel=replicas=4 --dtc-localize %{run} | FileCheck %t/track.mlir

//--- norm.mlir
func.func @f() -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>) {
  %x = train.constant dense<[[1.0, 0.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %w = train.constant dense<[1.0, 4.0]> : tensor<2xf32>
  %b = train.constant dense<[10.0, 20.0]> : tensor<2xf32>
  // CHECK{LITERAL}: f: result 0 = [[9, 16], [11, 24]]
  // CHECK{LITERAL}: f: result 1 = [4, 4]
  // CHECK{LITERAL}: f: result 2 = [18, 32]
  %0:3 = train.batch_norm %x, %w, %b epsilon 0.0
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
      -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  // CHECK{LITERAL}: f: result 3 = [[1, -20], [7, -4]]
  %1:3 = train.batch_norm %x, %w, %b running %b, %w epsilon 0.0
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
      -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  return %0#0, %0#1, %0#2, %1#0 : tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>
}

//--- track.mlir
// The micro-batches have 3, 3 and 1 rows.
train.input @x : tensor<?xf32>
train.state parameter @w : tensor<f32> = 1.0
// 8, 7, 6.5, 4.25
// CHECK: @halved = 4.25{{$}}
train.state statistic @halved : tensor<f32> = 8.0
// 0, (3, 4.5), (7.5, 6.75), (7.75, 4.875)
// CHECK: @twice = 4.875{{$}}
train.state statistic @twice : tensor<f32> = 0.0
// CHECK: @summed = 15{{$}}
train.state statistic @summed : tensor<f32> = 8.0
// CHECK: @last = 1{{$}}
train.state statistic @last : tensor<f32> = 8.0

func.func @model() -> tensor<f32> {
  %rows = train.rows : tensor<f32>
  train.track @halved decay 0.5 plus %rows : tensor<f32>
  train.track @twice decay 1.0 plus %rows : tensor<f32>
  train.track @twice decay 0.5 plus %rows : tensor<f32>
  train.track @summed decay 1.0 plus %rows : tensor<f32>
  train.track @last decay 0.0 plus %rows : tensor<f32>
  %w = train.read @w : tensor<f32>
  return %w : tensor<f32>
}
