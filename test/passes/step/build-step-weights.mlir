// RUN: dtc-opt %s --split-input-file --dtc-build-step --dtc-interpret=steps=1 -o %t | FileCheck %s

// A weight of 0 hides even an infinite loss.
// CHECK: step 1: loss = 0
train.input @x : tensor<?xf32>
func.func @model() -> (tensor<f32>, tensor<f32>) {
  %weight = train.constant dense<0.0> : tensor<f32>
  %loss = train.log %weight : tensor<f32>
  return %loss, %weight : tensor<f32>, tensor<f32>
}

// -----

// CHECK: step 1: loss = nan
train.input @x : tensor<?xf32>
func.func @model() -> (tensor<f32>, tensor<f32>) {
  %weight = train.constant dense<-1.0> : tensor<f32>
  return %weight, %weight : tensor<f32>, tensor<f32>
}
