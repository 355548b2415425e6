// RUN: dtc-opt %s --split-input-file --dtc-interpret='function=f' -o /dev/null \
// RUN:   | FileCheck %s --match-full-lines

// The norm is 13.
func.func @f() -> (tensor<f32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %a = train.constant dense<[3.0, 0.0, -4.0]> : tensor<3xf32>
  %b = train.constant dense<12.0> : tensor<f32>
  %g = train.constant dense<1.0> : tensor<3xf32>
  // CHECK{LITERAL}: f: result 0 = 13
  %0 = train.norm %a, %b : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 1 = [1.5, 0, -2]
  %1 = train.clip %a, %0 limit 6.5 : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  // CHECK{LITERAL}: f: result 2 = [3, 0, -4]
  %2 = train.clip %a, %0 limit 20.0 : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  // CHECK{LITERAL}: f: result 3 = [2.75, 1, -1.25]
  %3 = train.regularize %g, %a l1 0.25 l2 0.5 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0, %1, %2, %3 : tensor<f32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// -----

// SGD, then two steps with momentum and two with Nesterov's.
func.func @f() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %p = train.constant dense<1.0> : tensor<f32>
  %g = train.constant dense<0.5> : tensor<f32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %rate = train.constant dense<0.1> : tensor<f32>
  // CHECK{LITERAL}: f: result 0 = 0.95
  %0 = train.sgd %p, %g, %rate : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 1 = 0.95
  %1:2 = train.momentum %p, %g, %zero, %rate {momentum = 0.9}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  // CHECK{LITERAL}: f: result 2 = 0.855
  // CHECK{LITERAL}: f: result 3 = 0.95
  %2:2 = train.momentum %1#0, %g, %1#1, %rate {momentum = 0.9}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  // CHECK{LITERAL}: f: result 4 = 0.905
  %3:2 = train.momentum %p, %g, %zero, %rate {momentum = 0.9, nesterov}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  // CHECK{LITERAL}: f: result 5 = 0.7695
  %4:2 = train.momentum %3#0, %g, %3#1, %rate {momentum = 0.9, nesterov}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %0, %1#0, %2#0, %2#1, %3#0, %4#0 : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>,
      tensor<f32>, tensor<f32>
}

// -----

// Two steps of Adam.
func.func @f() -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %p = train.constant dense<1.0> : tensor<f32>
  %g = train.constant dense<0.5> : tensor<f32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %rate = train.constant dense<0.1> : tensor<f32>
  %h = train.constant dense<-0.25> : tensor<f32>
  %b1 = train.constant dense<0.9> : tensor<f32>
  %b2 = train.constant dense<0.999> : tensor<f32>
  // CHECK{LITERAL}: f: result 0 = 0.9
  %0:3 = train.adam %p, %g, %zero, %zero, %rate, %b1, %b2
      {beta1 = 0.9, beta2 = 0.999, epsilon = 1.0e-8, decay = 0.0}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
      -> (tensor<f32>, tensor<f32>, tensor<f32>)
  %1 = train.mul %b1, %b1 : tensor<f32>
  %2 = train.mul %b2, %b2 : tensor<f32>
  // CHECK{LITERAL}: f: result 1 = 0.873366
  // CHECK{LITERAL}: f: result 2 = 0.02
  %3:3 = train.adam %0#0, %h, %0#1, %0#2, %rate, %1, %2
      {beta1 = 0.9, beta2 = 0.999, epsilon = 1.0e-8, decay = 0.0}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
      -> (tensor<f32>, tensor<f32>, tensor<f32>)
  return %0#0, %3#0, %3#1 : tensor<f32>, tensor<f32>, tensor<f32>
}

// -----

// Two steps of AdamW.
func.func @f() -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %p = train.constant dense<1.0> : tensor<f32>
  %g = train.constant dense<0.5> : tensor<f32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %rate = train.constant dense<0.1> : tensor<f32>
  %h = train.constant dense<-0.25> : tensor<f32>
  %b1 = train.constant dense<0.9> : tensor<f32>
  %b2 = train.constant dense<0.999> : tensor<f32>
  // CHECK{LITERAL}: f: result 0 = 0.899
  %0:3 = train.adam %p, %g, %zero, %zero, %rate, %b1, %b2
      {beta1 = 0.9, beta2 = 0.999, epsilon = 1.0e-8, decay = 0.01}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
      -> (tensor<f32>, tensor<f32>, tensor<f32>)
  %1 = train.mul %b1, %b1 : tensor<f32>
  %2 = train.mul %b2, %b2 : tensor<f32>
  // CHECK{LITERAL}: f: result 1 = 0.871467
  // CHECK{LITERAL}: f: result 2 = 0.02
  %3:3 = train.adam %0#0, %h, %0#1, %0#2, %rate, %1, %2
      {beta1 = 0.9, beta2 = 0.999, epsilon = 1.0e-8, decay = 0.01}
      : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
      -> (tensor<f32>, tensor<f32>, tensor<f32>)
  return %0#0, %3#0, %3#1 : tensor<f32>, tensor<f32>, tensor<f32>
}
