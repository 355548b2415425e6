// DEFINE: %{rates} =
// DEFINE: %{periods} = dtc-opt %s --dtc-build-step --dtc-autodiff --dtc-keep-gradients-local \
// DEFINE:   --dtc-apply-optimizer='%{rates}' --dtc-localsgd='adaptive steps=4' \
// DEFINE:   --dtc-interpret='steps=5 states' -o %t | FileCheck %s

// The first sync after begin_step is in step 5, by when the loss has halved.
// REDEFINE: %{rates} = learning-rate=0.0325
// RUN: %{periods} --check-prefix=HALF
// HALF: step 4: state @dtc.sync_period = 4
// HALF: step 5: state @dtc.sync_period = 2

// REDEFINE: %{rates} = learning-rate=0.1 schedule=linear decay-start=1 min-learning-rate=0.01
// RUN: %{periods} --check-prefix=SLOWER
// SLOWER: step 5: state @dtc.sync_period = 5

// REDEFINE: %{rates} = learning-rate=0.1 schedule=linear decay-start=1 min-learning-rate=1e-30
// RUN: %{periods} --check-prefix=LIMIT
// LIMIT: step 5: state @dtc.sync_period = 16

// A rate or a loss that is not positive leaves the period alone.
// REDEFINE: %{rates} = learning-rate=0.1 schedule=linear decay-start=1
// RUN: %{periods} --check-prefix=KEPT
// REDEFINE: %{rates} = learning-rate=0
// RUN: %{periods} --check-prefix=KEPT
// REDEFINE: %{rates} = learning-rate=1
// RUN: %{periods} --check-prefix=KEPT
// KEPT: step 5: state @dtc.sync_period = 4

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<f32> = 0.26

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<f32>
  return %w : tensor<f32>
}
