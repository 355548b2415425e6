// DEFINE: %{serial} = dtc-opt %s --dtc-training-step='batch-size=5 optimizer=adamw epsilon=1e-3'

// RUN: %{serial} --dtc-asp=exclude=clud | FileCheck %s
// CHECK-NOT:   :mask
// CHECK:       train.state optimizer @"looped:mask" like @looped : tensor<6x6xi1>
// CHECK-NEXT:  train.state optimizer @"turned:mask" like @turned : tensor<6x3xi1>
// CHECK-NOT:   train.state
// CHECK-LABEL: func.func @step()
// CHECK:         %[[MASK:.*]] = train.read @"looped:mask"
// CHECK:         %[[PRUNED:.*]] = train.select %[[MASK]],
// CHECK:         train.commit
// CHECK:           @looped = %[[PRUNED]]
// CHECK-LABEL: func.func @refresh()
// CHECK:         %[[LOADED:.*]] = train.read @looped
// CHECK:         %[[BEFORE:.*]] = train.read @"looped:mask"
// CHECK:         %[[COMPUTED:.*]] = train.select %{{.*}}, %[[BEFORE]],
// CHECK:         %[[FIRST:.*]] = train.select %[[COMPUTED]], %[[LOADED]],
// CHECK:         train.commit
// CHECK:           @looped = %[[FIRST]]
// CHECK-NEXT:      @"looped:mask" = %[[COMPUTED]]

// RUN: %{serial} --dtc-asp --dtc-check-compiled -o %t
// RUN: %{serial} --dtc-asp=mask=mask_2d_greedy --dtc-check-compiled -o %t
// RUN: %{serial} --dtc-asp=mask=mask_2d_best --dtc-check-compiled -o %t \
// RUN:   --dtc-check-meaning='pipeline=dtc-data-parallel{replicas=2},dtc-lower'

// Pruned places are exactly zero after a local step, after a sync and at the end.
// RUN: dtc-opt %s --dtc-build-step=batch-size=5 --dtc-autodiff \
// RUN:   --dtc-keep-gradients-local=replicas=3 --dtc-apply-optimizer=learning-rate=0.1 \
// RUN:   --dtc-localsgd='steps=2 begin-step=0 replicas=3' --dtc-build-startup --dtc-asp \
// RUN:   --dtc-data-parallel=replicas=3 --dtc-interpret='steps=3 states' -o %t \
// RUN:   | FileCheck %s --check-prefix=ZEROS
// ZEROS-COUNT-12: state @excluded = {{\[+}}0, 0, {{[^,]+}}, {{[^,]+}}, {{[^,]+}}]

// RUN: %{serial} --dtc-asp=exclude=ed -o %t 2>&1 | FileCheck %s --check-prefix=IDLE
// IDLE: warning: asp prunes nothing
// RUN: not %{serial} --dtc-asp=mask=mask_3d 2>&1 | FileCheck %s --check-prefix=KIND
// KIND: error: asp's mask is mask_1d, mask_2d_greedy or mask_2d_best, not 'mask_3d'
// RUN: not dtc-opt %s --dtc-asp 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: error: expected a function @startup

train.input @ids : tensor<?xi64>
train.state parameter @table : tensor<5x6xf32> = #train.normal<0.5>
train.state parameter @looped : tensor<6x6xf32> = #train.loaded
train.state parameter @turned : tensor<6x3xf32> = #train.normal<0.5>
train.state parameter @narrow : tensor<6x3xf32> = #train.normal<0.5>
train.state parameter @excluded : tensor<1x5xf32> = dense<[[0.1, 0.2, 0.3, 0.4, 0.5]]>
    : tensor<1x5xf32>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?xi64>
  %table = train.read @table : tensor<5x6xf32>
  %looped = train.read @looped : tensor<6x6xf32>
  %turned = train.read @turned : tensor<6x3xf32>
  %narrow = train.read @narrow : tensor<6x3xf32>
  %excluded = train.read @excluded : tensor<1x5xf32>
  %yes = train.constant dense<true> : tensor<i1>
  %no = train.constant dense<false> : tensor<i1>
  %0 = train.embedding %table, %ids : (tensor<5x6xf32>, tensor<?xi64>) -> tensor<?x6xf32>
  %1 = train.while "once" %yes max_trips 1 (%0) : (tensor<i1>, tensor<?x6xf32>) -> tensor<?x6xf32> {
  ^body(%x: tensor<?x6xf32>):
    %next = train.linear %x, %looped : (tensor<?x6xf32>, tensor<6x6xf32>) -> tensor<?x6xf32>
    train.yield %no, %next : tensor<i1>, tensor<?x6xf32>
  }
  %weight = train.transpose %turned [1, 0] : (tensor<6x3xf32>) -> tensor<3x6xf32>
  %2 = train.linear %1, %weight : (tensor<?x6xf32>, tensor<3x6xf32>) -> tensor<?x3xf32>
  %3 = train.linear %2, %narrow : (tensor<?x3xf32>, tensor<6x3xf32>) -> tensor<?x6xf32>
  %4 = train.linear %3, %table : (tensor<?x6xf32>, tensor<5x6xf32>) -> tensor<?x5xf32>
  %5 = train.linear %4, %excluded : (tensor<?x5xf32>, tensor<1x5xf32>) -> tensor<?x1xf32>
  %loss = train.mean %5 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
