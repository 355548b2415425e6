// RUN: dtc-opt %s --split-input-file --dtc-interpret='function=f' -o /dev/null \
// RUN:   | FileCheck %s --match-full-lines

// Linear layers and tables.
func.func @f() -> (tensor<2xf32>, tensor<3xf32>, tensor<4x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
    {
  %m = train.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %x = train.constant dense<[1.0, 0.0, -2.0]> : tensor<3xf32>
  %b = train.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %i = train.constant dense<[1, 0, 1, 2]> : tensor<4xi64>
  %ones = train.constant dense<1.0> : tensor<4x3xf32>
  // CHECK{LITERAL}: f: result 0 = [5, 12]
  %0 = train.linear %x, %m, %b : (tensor<3xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
  // CHECK{LITERAL}: f: result 1 = [90, 120, 150]
  %1 = train.linear %b, %m in_out : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<3xf32>
  // CHECK{LITERAL}: f: result 2 = [[4, 5, 6], [1, 2, 3], [4, 5, 6], [nan, nan, nan]]
  %2 = train.embedding %m, %i padding 0 : (tensor<2x3xf32>, tensor<4xi64>) -> tensor<4x3xf32>
  // CHECK{LITERAL}: f: result 3 = [[2, 3, 4], [6, 7, 8]]
  %3 = train.scatter_add %m, %i, %ones
      : (tensor<2x3xf32>, tensor<4xi64>, tensor<4x3xf32>) -> tensor<2x3xf32>
  // CHECK{LITERAL}: f: result 4 = [[1, 2, 3], [6, 7, 8]]
  %4 = train.scatter_add %m, %i, %ones padding 0
      : (tensor<2x3xf32>, tensor<4xi64>, tensor<4x3xf32>) -> tensor<2x3xf32>
  return %0, %1, %2, %3, %4 : tensor<2xf32>, tensor<3xf32>, tensor<4x3xf32>, tensor<2x3xf32>,
      tensor<2x3xf32>
}

// -----

// The mean is 4, the variance 9 and the mean square 25.
func.func @f() -> (tensor<2xf32>, tensor<2xf32>) {
  %x = train.constant dense<[1.0, 7.0]> : tensor<2xf32>
  %w = train.constant dense<[2.0, 3.0]> : tensor<2xf32>
  // CHECK{LITERAL}: f: result 0 = [-0.2, 8.8]
  %0 = train.layer_norm %x, %w, %x epsilon 16.0
      : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  // CHECK{LITERAL}: f: result 1 = [0.2, 2.1]
  %1 = train.rms_norm %x, %w epsilon 75.0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// The logits are log 1 and log 3, then two that would overflow if exponentiated.
func.func @f() -> (tensor<2x2xf32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %x = train.constant dense<[[0.0, 1.0986123], [1000.0, 1000.0]]> : tensor<2x2xf32>
  %both = train.constant dense<[0, 1]> : tensor<2xi64>
  %one = train.constant dense<[0, -100]> : tensor<2xi64>
  %none = train.constant dense<-100> : tensor<2xi64>
  %bad = train.constant dense<[0, 2]> : tensor<2xi64>
  // CHECK{LITERAL}: f: result 0 = [[0.25, 0.75], [0.5, 0.5]]
  %0 = train.softmax %x : tensor<2x2xf32>
  // CHECK{LITERAL}: f: result 1 = 1.03972
  %1 = train.cross_entropy %x, %both : (tensor<2x2xf32>, tensor<2xi64>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 2 = 1.38629
  %2 = train.cross_entropy %x, %one : (tensor<2x2xf32>, tensor<2xi64>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 3 = 0
  %3 = train.cross_entropy %x, %none : (tensor<2x2xf32>, tensor<2xi64>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 4 = nan
  %4 = train.cross_entropy %x, %bad : (tensor<2x2xf32>, tensor<2xi64>) -> tensor<f32>
  return %0, %1, %2, %3, %4 : tensor<2x2xf32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}

// -----

// At position 1, the pairs (1, 0) and (0, 2) turn by 1 and by 0.1.
func.func @f() -> (tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>) {
  %x = train.constant dense<[[[[1.0, 0.0, 0.0, 2.0]], [[1.0, 0.0, 0.0, 2.0]]]]> : tensor<1x2x1x4xf32>
  // CHECK{LITERAL}: f: result 0 = [[[[1, 0, 0, 2]], [[0.540302, -0.199667, 0.841471, 1.99001]]]]
  %0 = train.rotary %x base 100.0 : tensor<1x2x1x4xf32>
  // CHECK{LITERAL}: f: result 1 = [[[[1, 0, 0, 2]], [[0.540302, 0.199667, -0.841471, 1.99001]]]]
  %1 = train.rotary %x base 100.0 inverse : tensor<1x2x1x4xf32>
  // CHECK{LITERAL}: f: result 2 = [[[[1, 0, 0, 2]], [[0.995004, -1.68294, 0.0998334, 1.0806]]]]
  %2 = train.rotary %x frequencies [0.1, 1.0] : tensor<1x2x1x4xf32>
  return %0, %1, %2 : tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>
}

// -----

// Dropout keeps the elements whose random number is at least the rate.
func.func @f() -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %m = train.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %key = train.constant dense<7> : tensor<i64>
  // CHECK{LITERAL}: f: result 0 = [[0.463841, 0.923872, 0.670646], [0.751034, 0.0641767, 0.612676]]
  %0 = train.random %key : (tensor<i64>) -> tensor<2x3xf32>
  // CHECK{LITERAL}: f: result 1 = [[0, 4, 6], [8, 0, 12]]
  %1 = train.dropout %m rate 0.5 key %key : (tensor<2x3xf32>, tensor<i64>) -> tensor<2x3xf32>
  // CHECK{LITERAL}: f: result 2 = [[1, 2, 3], [4, 5, 6]]
  %2 = train.dropout %m rate 0.5 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0, %1, %2 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>
}

// -----

// The scores are log 1 and log 3, so the weights are 1/4 and 3/4, unless the mask hides one.
func.func @f() -> (tensor<1x2x1x1xf32>, tensor<1x1x2xf32>, tensor<1x2x1x1xf32>, tensor<1x1x2xf32>,
    tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>) {
  %q = train.constant dense<2.0> : tensor<1x2x1x1xf32>
  %k = train.constant dense<[[[[0.0]], [[1.0986123]]]]> : tensor<1x2x1x1xf32>
  %v = train.constant dense<[[[[4.0]], [[8.0]]]]> : tensor<1x2x1x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[[7]], [[7]]]]
  // CHECK{LITERAL}: f: result 1 = [[[1.38629, 1.38629]]]
  %0:2 = train.attention %q, %k, %v scale 0.5
      : (tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>)
      -> (tensor<1x2x1x1xf32>, tensor<1x1x2xf32>)
  // CHECK{LITERAL}: f: result 2 = [[[[4]], [[7]]]]
  // CHECK{LITERAL}: f: result 3 = [[[0, 1.38629]]]
  %1:2 = train.attention %q, %k, %v scale 0.5 causal
      : (tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>)
      -> (tensor<1x2x1x1xf32>, tensor<1x1x2xf32>)
  // CHECK{LITERAL}: f: result 4 = [[[[0.823959]], [[0.823959]]]]
  // CHECK{LITERAL}: f: result 5 = [[[[-3]], [[3]]]]
  // CHECK{LITERAL}: f: result 6 = [[[[1]], [[3]]]]
  %2:3 = train.attention_gradient %q, %k, %v, %0#0, %0#1, %q scale 0.5
      : (tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x1x2xf32>, tensor<1x2x1x1xf32>)
      -> (tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>)
  return %0#0, %0#1, %1#0, %1#1, %2#0, %2#1, %2#2 : tensor<1x2x1x1xf32>, tensor<1x1x2xf32>,
      tensor<1x2x1x1xf32>, tensor<1x1x2xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>,
      tensor<1x2x1x1xf32>
}

// -----

// Neighbouring query heads share a key and a value.
func.func @f() -> (tensor<1x1x4x1xf32>) {
  %q = train.constant dense<1.0> : tensor<1x1x4x1xf32>
  %v = train.constant dense<[[[[5.0], [6.0]]]]> : tensor<1x1x2x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[[5], [5], [6], [6]]]]
  %0:2 = train.attention %q, %v, %v scale 1.0
      : (tensor<1x1x4x1xf32>, tensor<1x1x2x1xf32>, tensor<1x1x2x1xf32>)
      -> (tensor<1x1x4x1xf32>, tensor<1x4x1xf32>)
  return %0#0 : tensor<1x1x4x1xf32>
}

// -----

// The mask makes the weights 1/4 and 3/4, then hides one key, then both. Two keys at the lowest
// number weigh alike.
func.func @f() -> (tensor<1x4x1x1xf32>, tensor<1x1x4xf32>, tensor<1x2x1x1xf32>) {
  %q = train.constant dense<0.0> : tensor<1x4x1x1xf32>
  %v = train.constant dense<[[[[4.0]], [[8.0]]]]> : tensor<1x2x1x1xf32>
  %mask = train.constant dense<[[[[0.0, 1.0986123], [0xFF800000, 2.0], [0xFF800000, 0xFF800000],
                                  [0xFF7FFFFF, 0xFF7FFFFF]]]]> : tensor<1x1x4x2xf32>
  // CHECK{LITERAL}: f: result 0 = [[[[7]], [[8]], [[0]], [[6]]]]
  // CHECK{LITERAL}: f: result 1 = [[[1.38629, 2, 0, -3.40282e+38]]]
  %0:2 = train.attention %q, %v, %v mask %mask scale 1.0
      : (tensor<1x4x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x1x4x2xf32>)
      -> (tensor<1x4x1x1xf32>, tensor<1x1x4xf32>)
  %incoming = train.constant dense<[[[[1.0]], [[10.0]], [[100.0]], [[0.0]]]]> : tensor<1x4x1x1xf32>
  // CHECK{LITERAL}: f: result 2 = [[[[0.25]], [[10.75]]]]
  %1:3 = train.attention_gradient %q, %v, %v, %0#0, %0#1, %incoming mask %mask scale 1.0
      : (tensor<1x4x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x4x1x1xf32>,
         tensor<1x1x4xf32>, tensor<1x4x1x1xf32>, tensor<1x1x4x2xf32>)
      -> (tensor<1x4x1x1xf32>, tensor<1x2x1x1xf32>, tensor<1x2x1x1xf32>)
  return %0#0, %0#1, %1#2 : tensor<1x4x1x1xf32>, tensor<1x1x4xf32>, tensor<1x2x1x1xf32>
}
