// DEFINE: %{merge} = dtc-opt %s --dtc-build-step=batch-size=3 --dtc-autodiff
// DEFINE: %{train} = --dtc-apply-optimizer=learning-rate=0.1 --dtc-schedule-micro-batches=size=2 \
// DEFINE:   --dtc-interpret=states -o %t

// RUN: %{merge} --dtc-merge-gradients='steps=2 average=false' | FileCheck %s
// CHECK-LABEL: func.func @step()
// CHECK:         %[[BACKWARD:.*]] = train.run @backward
// CHECK:         %[[TOTAL:.*]] = train.total %[[BACKWARD]]
// CHECK:         %[[COUNT:.*]] = train.constant dense<2.0
// CHECK:         %[[SCALED:.*]] = train.mul %[[TOTAL]], %[[COUNT]]
// CHECK:         return {{.*}}, %[[SCALED]] :

// RUN: %{merge} --dtc-merge-gradients=steps=2 %{train} | FileCheck %s --check-prefix=MEAN
// MEAN: state @w = 0.8{{$}}
// RUN: %{merge} --dtc-merge-gradients='steps=2 average=false' %{train} \
// RUN:   | FileCheck %s --check-prefix=SUM
// SUM: state @w = 0.6{{$}}

// RUN: not %{merge} --dtc-merge-gradients=steps=0 2>&1 | FileCheck %s --check-prefix=STEPS
// STEPS: k_steps of at least 1

// The two micro-batches weigh the same, and their gradients are 3 and 1.
train.input @x : tensor<?xf32>
train.state parameter @w : tensor<f32> = 1.0

func.func @model() -> (tensor<f32>, tensor<f32>) {
  %w = train.read @w : tensor<f32>
  %rows = train.rows : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>
  %twice = train.add %rows, %rows : tensor<f32>
  %slope = train.sub %twice, %one : tensor<f32>
  %loss = train.mul %w, %slope : tensor<f32>
  return %loss, %one : tensor<f32>, tensor<f32>
}
