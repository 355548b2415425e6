// Each check can fail, and names the first value that differs.

// RUN: not dtc-opt %s --dtc-check-gradients 2>&1 | FileCheck %s --check-prefix=GRADIENTS
// At its kink relu has gradient 0, and a central difference of 1/2.
// GRADIENTS: error: gradient of @w[1] is 0.00000000e+00, but finite differences give 2.{{(50000|49999)[0-9]+}}e-01

// RUN: not dtc-opt %s --dtc-build-step=batch-size=4 --dtc-autodiff 2>&1 \
// RUN:   --dtc-check-meaning='pipeline=dtc-clip{kind=value limit=0.125}' \
// RUN:   | FileCheck %s --check-prefix=MEANING
// MEANING: error: step 1 (4 of 4 rows), rank 0: gradient of @w[0] is 1.25{{0+}}e-01, not 5.0{{0+}}e-01

// RUN: not dtc-opt %s --dtc-build-step=batch-size=4 --dtc-autodiff 2>&1 \
// RUN:   --dtc-check-meaning=pipeline=dtc-apply-optimizer | FileCheck %s --check-prefix=MISSING
// MISSING: error: step 1 (4 of 4 rows), rank 0: gradient of @w is missing

// The model adds its number of rows, so micro-batches change its loss.
// RUN: not dtc-opt %s --dtc-training-step=batch-size=4 2>&1 \
// RUN:   --dtc-check-compiled='pipeline=dtc-schedule-micro-batches{size=2},dtc-lower' \
// RUN:   | FileCheck %s --check-prefix=COMPILED
// COMPILED: error: step 1 (4 of 4 rows), rank 0: loss is 2.5{{0+}}e+00, not 4.5{{0+}}e+00

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<2xf32> = dense<[1.0, 0.0]> : tensor<2xf32>

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<2xf32>
  %0 = train.relu %w : tensor<2xf32>
  %1 = train.mean %0 over [0] : (tensor<2xf32>) -> tensor<f32>
  %rows = train.rows : tensor<f32>
  %2 = train.add %1, %rows : tensor<f32>
  return %2 : tensor<f32>
}
