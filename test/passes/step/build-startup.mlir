// RUN: dtc-opt %s --dtc-build-startup | FileCheck %s
// RUN: dtc-opt %s --dtc-training-step='learning-rate=0' --dtc-interpret='steps=1 states' -o %t \
// RUN:   | FileCheck %s --check-prefix=VALUE

train.input @x : tensor<?xf32>
train.state parameter @normal : tensor<100x400xf32> = #train.normal<2.0>
train.state frozen @padded : tensor<2x2xf32> = #train.normal<1.0, zero_row 0>
train.state frozen @filled : tensor<2xf32> = 0.5
train.state frozen @given : tensor<2xf32> = #train.loaded

// CHECK-LABEL: func.func @startup()
// CHECK:         train.commit
// CHECK-NEXT:      @normal =
// CHECK-NEXT:      @padded =
// CHECK-NEXT:      @filled =
// CHECK-NEXT:    }

// The loss is the variance of @normal, which is 4 to within sampling error.
// VALUE: loss = {{3\.9|4\.0}}
// VALUE: state @padded = {{\[\[}}0, 0], [{{-?[0-9]\.[0-9]+}},
// VALUE: state @filled = [0.5, 0.5]
func.func @model() -> tensor<f32> {
  %0 = train.read @normal : tensor<100x400xf32>
  %1 = train.mul %0, %0 : tensor<100x400xf32>
  %2 = train.mean %1 over [0, 1] : (tensor<100x400xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}
