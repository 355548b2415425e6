// NaNs survive rounding in generated code, whatever their bits, and infinity does not become one.

// RUN: dtc-opt %s --dtc-training-step --dtc-check-compiled=tolerance=0 --dtc-interpret -o %t | FileCheck %s
// RUN: sed s/bf16/f16/g %s | dtc-opt --dtc-training-step --dtc-check-compiled=tolerance=0 -o %t
// CHECK: loss = 3{{$}}

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<f32> = 1.0

func.func @model() -> tensor<f32> {
  %odd = train.constant dense<[0x7FFFFFFF, 0xFFFFFFFF, 0x7F800001, 0x7F800000, 0x7F7FFFFF]> : tensor<5xf32>
  %low = train.cast %odd : (tensor<5xf32>) -> tensor<5xbf16>
  %nans = train.compare ne %low, %low : (tensor<5xbf16>, tensor<5xbf16>) -> tensor<5xi1>
  %ones = train.cast %nans : (tensor<5xi1>) -> tensor<5xf32>
  %count = train.reduce sum %ones over [0] : (tensor<5xf32>) -> tensor<f32>
  %w = train.read @w : tensor<f32>
  %loss = train.mul %w, %count : tensor<f32>
  return %loss : tensor<f32>
}
