// The gradient is 1, except that steps 2, 5 and 6 overflow: the model reads the step counter.

// DEFINE: %{scale} = scale=8
// DEFINE: %{move} = growth-period=2 backoff=0.5
// DEFINE: %{update} = dtc-opt %s --dtc-build-step --dtc-scale-loss='%{scale}' --dtc-autodiff \
// DEFINE:   --dtc-unscale-gradients='scale=8 %{move}' --dtc-clip \
// DEFINE:   --dtc-apply-optimizer='optimizer=momentum momentum=0.5 learning-rate=1'
// DEFINE: %{run} = %{update} --dtc-factor-norms --dtc-skip-overflows --dtc-interpret='steps=7 states' -o %t

// RUN: %{run} | FileCheck %s --check-prefix=DYNAMIC
// DYNAMIC: step 1: loss_scale = 8
// DYNAMIC-NEXT: step 1: skipped = 0
// DYNAMIC-NEXT: step 1: grad_norm = 1
// DYNAMIC: step 1: state @w = -1
// DYNAMIC: step 2: skipped = 1
// DYNAMIC: step 2: state @w = -1
// DYNAMIC: step 2: state @w:velocity = 1
// DYNAMIC: step 3: loss_scale = 8
// DYNAMIC: step 3: state @w = -2.5
// DYNAMIC: step 4: loss_scale = 8
// DYNAMIC: step 5: loss_scale = 16
// DYNAMIC-NEXT: step 5: skipped = 1
// DYNAMIC: step 6: loss_scale = 16
// DYNAMIC-NEXT: step 6: skipped = 1
// DYNAMIC: step 6: state @w = -4.25
// DYNAMIC: step 7: loss_scale = 8
// DYNAMIC-NEXT: step 7: skipped = 0
// DYNAMIC: step 7: state @w = -6.125

// RUN: FileCheck %s --check-prefix=IR < %t
// IR: train.state counter @dtc.loss_scale : tensor<f32> = 8.0
// IR: train.scale_gradient
// IR: func.func @step
// IR: train.replica_sum
// IR: train.select

// The scale stops at 1, and short of infinity.
// REDEFINE: %{move} = backoff-period=1 backoff=0.01 growth-period=2 growth=1e39
// RUN: %{run} | FileCheck %s --check-prefix=BOUNDS
// BOUNDS: step 3: loss_scale = 1{{$}}
// BOUNDS: step 5: loss_scale = 1{{$}}

// A fixed scale is no state, and overflows are still skipped.
// REDEFINE: %{scale} = scale=8 dynamic=false
// RUN: %{run} | FileCheck %s --check-prefix=FIXED --implicit-check-not=@dtc.loss_scale
// FIXED: step 7: loss_scale = 8
// FIXED: step 7: state @w = -6.125

// REDEFINE: %{scale} = scale=0
// RUN: not %{run} 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: init_loss_scaling must be a positive fp32 number

train.input @x : tensor<?xf32>
train.state counter @dtc.step : tensor<i64> = 0
train.state parameter @w : tensor<f32> = 0.0

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<f32>
  %step = train.read @dtc.step : tensor<i64>
  %slopes = train.constant dense<[1.0, 3.0e38, 1.0, 1.0, 0x7F800000, 0x7FC00000, 1.0]> : tensor<7xf32>
  %steps = train.iota 0 : tensor<7xi64>
  %current = train.broadcast %step to [] : (tensor<i64>) -> tensor<7xi64>
  %now = train.compare eq %steps, %current : (tensor<7xi64>, tensor<7xi64>) -> tensor<7xi1>
  %zeros = train.constant dense<0.0> : tensor<7xf32>
  %picked = train.select %now, %slopes, %zeros
      : (tensor<7xi1>, tensor<7xf32>, tensor<7xf32>) -> tensor<7xf32>
  %slope = train.reduce sum %picked over [0] : (tensor<7xf32>) -> tensor<f32>
  %loss = train.mul %w, %slope : tensor<f32>
  return %loss : tensor<f32>
}
