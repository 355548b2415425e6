// dtc-check-meaning compares whole states, so the two layouts may differ. No size here divides.

// DEFINE: %{serial} = dtc-opt %s -o %t \
// DEFINE:   --dtc-training-step='batch-size=4 optimizer=momentum learning-rate=0.1'
// RUN: %{serial} --dtc-check-meaning='pipeline=dtc-tensor-parallel{ranks=2}'
// RUN: %{serial} --dtc-tensor-parallel=ranks=2 --dtc-localize \
// RUN:   --dtc-check-meaning='pipeline=dtc-data-parallel{replicas=2},dtc-localize,dtc-shard,dtc-lower'

train.input @x : tensor<?x3xf32>
train.state parameter @up split 0 : tensor<5x3xf32> = #train.loaded
train.state parameter @down split 1 : tensor<3x5xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3xf32>
  %up = train.read @up : tensor<5x3xf32>
  %down = train.read @down : tensor<3x5xf32>
  %0 = train.linear %x, %up : (tensor<?x3xf32>, tensor<5x3xf32>) -> tensor<?x5xf32>
  %1 = train.tanh %0 : tensor<?x5xf32>
  %2 = train.linear %1, %down : (tensor<?x5xf32>, tensor<3x5xf32>) -> tensor<?x3xf32>
  %3 = train.mul %2, %2 : tensor<?x3xf32>
  %loss = train.mean %3 over [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
