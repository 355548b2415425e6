// DEFINE: %{opt} = dtc-opt --load-pass-plugin="%{plugin}" "%s"
// DEFINE: %{step} = %{opt} --dtc-build-step=batch-size=2 --dtc-autodiff \
// DEFINE:   --dtc-apply-optimizer=learning-rate=1

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<2xf32> = dense<[8.0, 16.0]> : tensor<2xf32>
train.state frozen @slope : tensor<2xf32> = 4.0

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<2xf32>
  %slope = train.read @slope : tensor<2xf32>
  %product = train.mul %w, %slope : tensor<2xf32>
  %loss = train.reduce sum %product over [0] : (tensor<2xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}

// Only what is trained gets an average, and it takes in the value after the update.
// RUN: %{step} --ema=decay=0.75 | FileCheck "%s" --implicit-check-not=slope:ema
// CHECK:       train.state optimizer @"w:ema" like @w : tensor<2xf32> = @w
// CHECK-LABEL: func.func @step()
// CHECK:         %[[OLD:.*]] = train.read @"w:ema"
// CHECK:         train.sub %[[UPDATED:.*]], %[[OLD]]
// CHECK:         %[[NEW:.*]] = train.add %[[OLD]],
// CHECK:         train.commit
// CHECK:           @w = %[[UPDATED]]
// CHECK:           @"w:ema" = %[[NEW]]

// The first element of @w goes 8, 4, 0, so its average goes 8, 7, 5.25.
// RUN: %{step} --ema=decay=0.75 --ema='decay=0 name=last' --dtc-interpret='steps=2 states' -o "%t" \
// RUN:   | FileCheck "%s" --check-prefix=VALUE
// VALUE: state @w = [0, 8]
// VALUE: state @w:ema = [5.25, 13.25]
// VALUE: state @w:last = [0, 8]

// It means the same when ranks share it, and as machine code.
// RUN: %{step} --ema --dtc-build-startup -o "%t" --dtc-check-compiled \
// RUN:   --dtc-check-meaning='pipeline=dtc-data-parallel{replicas=2},dtc-localize,dtc-shard{stage=3}'

// RUN: not %{step} --ema=decay=1 2>&1 | FileCheck "%s" --check-prefix=DECAY
// DECAY: error: decay must be at least 0 and below 1

// RUN: not %{step} --ema --ema 2>&1 | FileCheck "%s" --check-prefix=TWICE
// TWICE: error: 'w' already has the state 'ema'

// RUN: not %{opt} --ema 2>&1 | FileCheck "%s" --check-prefix=PHASE
// RUN: not %{step} --dtc-build-startup --ema 2>&1 | FileCheck "%s" --check-prefix=PHASE
// PHASE: error: ema belongs in the step phase
