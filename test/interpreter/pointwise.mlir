// RUN: dtc-opt %s --split-input-file --dtc-interpret='function=f' -o /dev/null \
// RUN:   | FileCheck %s --match-full-lines

// Arithmetic on floats. A NaN wins every maximum and minimum.
func.func @f() -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
    tensor<3xf32>) {
  %a = train.constant dense<[1.0, -2.0, 6.0]> : tensor<3xf32>
  %b = train.constant dense<[4.0, -8.0, 0x7FC00000]> : tensor<3xf32>
  // CHECK{LITERAL}: f: result 0 = [5, -10, nan]
  %0 = train.add %a, %b : tensor<3xf32>
  // CHECK{LITERAL}: f: result 1 = [-3, 6, nan]
  %1 = train.sub %a, %b : tensor<3xf32>
  // CHECK{LITERAL}: f: result 2 = [4, 16, nan]
  %2 = train.mul %a, %b : tensor<3xf32>
  // CHECK{LITERAL}: f: result 3 = [0.25, 0.25, nan]
  %3 = train.div %a, %b : tensor<3xf32>
  // CHECK{LITERAL}: f: result 4 = [4, -2, nan]
  %4 = train.max %a, %b : tensor<3xf32>
  // CHECK{LITERAL}: f: result 5 = [1, -8, nan]
  %5 = train.min %b, %a : tensor<3xf32>
  return %0, %1, %2, %3, %4, %5 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
      tensor<3xf32>, tensor<3xf32>
}

// -----

// Integers are exact beyond 2^53, and wrap around.
func.func @f() -> (tensor<3xi64>, tensor<3xi64>, tensor<3xi64>, tensor<i64>) {
  %a = train.constant dense<[9007199254740993, -2, 9223372036854775807]> : tensor<3xi64>
  %b = train.constant dense<[2, -3, 1]> : tensor<3xi64>
  %zero = train.constant dense<0> : tensor<i64>
  // CHECK{LITERAL}: f: result 0 = [9007199254740995, -5, -9223372036854775808]
  %0 = train.add %a, %b : tensor<3xi64>
  // CHECK{LITERAL}: f: result 1 = [18014398509481986, 6, 9223372036854775807]
  %1 = train.mul %a, %b : tensor<3xi64>
  // CHECK{LITERAL}: f: result 2 = [2, -3, 1]
  %2 = train.min %a, %b : tensor<3xi64>
  // CHECK{LITERAL}: f: result 3 = -2152535657050944081
  %3 = train.derive_key %zero, %zero : tensor<i64>
  return %0, %1, %2, %3 : tensor<3xi64>, tensor<3xi64>, tensor<3xi64>, tensor<i64>
}

// -----

// Each result is rounded to its type: 2^24 + 1 is not an fp32 number.
func.func @f() -> (tensor<f32>) {
  %big = train.constant dense<16777216.0> : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>
  %0 = train.add %big, %one : tensor<f32>
  // CHECK{LITERAL}: f: result 0 = 0
  %1 = train.sub %0, %big : tensor<f32>
  return %1 : tensor<f32>
}

// -----

// Functions of one number.
func.func @f() -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
    tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
    tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %x = train.constant dense<[-1.0, 0.0, 2.0]> : tensor<3xf32>
  // CHECK{LITERAL}: f: result 0 = [1, 0, -2]
  %0 = train.neg %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 1 = [1, 0, 2]
  %1 = train.abs %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 2 = [0.367879, 1, 7.38906]
  %2 = train.exp %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 3 = [nan, -inf, 0.693147]
  %3 = train.log %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 4 = [nan, 0, 1.41421]
  %4 = train.sqrt %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 5 = [-0.761594, 0, 0.964028]
  %5 = train.tanh %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 6 = [-0.842701, 0, 0.995322]
  %6 = train.erf %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 7 = [-0.841471, 0, 0.909297]
  %7 = train.sin %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 8 = [0.540302, 1, -0.416147]
  %8 = train.cos %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 9 = [0, 0, 2]
  %9 = train.relu %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 10 = [0.268941, 0.5, 0.880797]
  %10 = train.sigmoid %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 11 = [-0.268941, 0, 1.76159]
  %11 = train.silu %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 12 = [-0.158655, 0, 1.9545]
  %12 = train.gelu %x : tensor<3xf32>
  // CHECK{LITERAL}: f: result 13 = [-0.158808, 0, 1.9546]
  %13 = train.gelu_tanh %x : tensor<3xf32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13 : tensor<3xf32>, tensor<3xf32>,
      tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
      tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// -----

// Less, equal, greater and unordered.
func.func @f() -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>,
    tensor<4xi1>) {
  %a = train.constant dense<[1.0, 2.0, 3.0, 0x7FC00000]> : tensor<4xf32>
  %b = train.constant dense<2.0> : tensor<4xf32>
  // CHECK{LITERAL}: f: result 0 = [false, true, false, false]
  %0 = train.compare eq %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK{LITERAL}: f: result 1 = [true, false, true, true]
  %1 = train.compare ne %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK{LITERAL}: f: result 2 = [true, false, false, false]
  %2 = train.compare lt %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK{LITERAL}: f: result 3 = [true, true, false, false]
  %3 = train.compare le %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK{LITERAL}: f: result 4 = [false, false, true, false]
  %4 = train.compare gt %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK{LITERAL}: f: result 5 = [false, true, true, false]
  %5 = train.compare ge %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return %0, %1, %2, %3, %4, %5 : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>,
      tensor<4xi1>, tensor<4xi1>
}

// -----

// Booleans.
func.func @f() -> (tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xi64>, tensor<3xf32>) {
  %p = train.constant dense<[true, true, false]> : tensor<3xi1>
  %q = train.constant dense<[true, false, false]> : tensor<3xi1>
  %a = train.constant dense<[1, 2, 3]> : tensor<3xi64>
  %b = train.constant dense<-1> : tensor<3xi64>
  // CHECK{LITERAL}: f: result 0 = [true, false, false]
  %0 = train.and %p, %q : tensor<3xi1>
  // CHECK{LITERAL}: f: result 1 = [true, true, false]
  %1 = train.or %p, %q : tensor<3xi1>
  // CHECK{LITERAL}: f: result 2 = [false, false, true]
  %2 = train.not %p : tensor<3xi1>
  // CHECK{LITERAL}: f: result 3 = [1, 2, -1]
  %3 = train.select %p, %a, %b : (tensor<3xi1>, tensor<3xi64>, tensor<3xi64>) -> tensor<3xi64>
  // CHECK{LITERAL}: f: result 4 = [1, 1, 0]
  %4 = train.cast %p : (tensor<3xi1>) -> tensor<3xf32>
  return %0, %1, %2, %3, %4 : tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xi64>, tensor<3xf32>
}

// -----

// Casts drop fractions and saturate.
func.func @f() -> (tensor<6xi64>, tensor<6xi1>, tensor<6xf64>) {
  %x = train.constant dense<[-1.9, 0.5, 0.0, 0x7FC00000, 1.0e30, -1.0e30]> : tensor<6xf32>
  // CHECK{LITERAL}: f: result 0 = [-1, 0, 0, 0, 9223372036854775807, -9223372036854775808]
  %0 = train.cast %x : (tensor<6xf32>) -> tensor<6xi64>
  // CHECK{LITERAL}: f: result 1 = [true, true, false, true, true, true]
  %1 = train.cast %x : (tensor<6xf32>) -> tensor<6xi1>
  // CHECK{LITERAL}: f: result 2 = [-1, 0, 0, 0, 9.22337e+18, -9.22337e+18]
  %2 = train.cast %0 : (tensor<6xi64>) -> tensor<6xf64>
  return %0, %1, %2 : tensor<6xi64>, tensor<6xi1>, tensor<6xf64>
}
