// RUN: dtc-opt %s --split-input-file --dtc-interpret='function=f rows=2' -o /dev/null \
// RUN:   | FileCheck %s --match-full-lines

// With two rows.
func.func @f() -> (tensor<f32>, tensor<?x3xi64>, tensor<?x3xi64>) {
  // CHECK{LITERAL}: f: result 0 = 2
  %0 = train.rows : tensor<f32>
  // CHECK{LITERAL}: f: result 1 = [[0, 0, 0], [1, 1, 1]]
  %1 = train.iota 0 : tensor<?x3xi64>
  // CHECK{LITERAL}: f: result 2 = [[0, 1, 2], [0, 1, 2]]
  %2 = train.iota 1 : tensor<?x3xi64>
  return %0, %1, %2 : tensor<f32>, tensor<?x3xi64>, tensor<?x3xi64>
}

// -----

// Rearranging.
func.func @f() -> (tensor<2x3xf32>, tensor<3x2xf32>, tensor<3x1x2xf32>, tensor<2x2xf32>,
    tensor<2x5xf32>) {
  %m = train.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %v = train.constant dense<[7.0, 8.0]> : tensor<2xf32>
  // CHECK{LITERAL}: f: result 0 = [[7, 7, 7], [8, 8, 8]]
  %0 = train.broadcast %v to [0] : (tensor<2xf32>) -> tensor<2x3xf32>
  // CHECK{LITERAL}: f: result 1 = [[1, 2], [3, 4], [5, 6]]
  %1 = train.reshape %m : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %2 = train.reshape %m : (tensor<2x3xf32>) -> tensor<2x3x1xf32>
  // CHECK{LITERAL}: f: result 2 = [[[1, 4]], [[2, 5]], [[3, 6]]]
  %3 = train.transpose %2 [1, 2, 0] : (tensor<2x3x1xf32>) -> tensor<3x1x2xf32>
  // CHECK{LITERAL}: f: result 3 = [[2, 3], [5, 6]]
  %4 = train.slice %m axis 1 from 1 to 3 : (tensor<2x3xf32>) -> tensor<2x2xf32>
  // CHECK{LITERAL}: f: result 4 = [[2, 3, 7, 7, 7], [5, 6, 8, 8, 8]]
  %5 = train.concat %4, %0 axis 1 : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x5xf32>
  return %0, %1, %3, %4, %5 : tensor<2x3xf32>, tensor<3x2xf32>, tensor<3x1x2xf32>, tensor<2x2xf32>,
      tensor<2x5xf32>
}

// -----

// Reductions and gathers.
func.func @f() -> (tensor<3xf32>, tensor<2xf32>, tensor<f32>, tensor<2xf32>, tensor<f32>) {
  %m = train.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %i = train.constant dense<[2, 3]> : tensor<2xi64>
  // CHECK{LITERAL}: f: result 0 = [5, 7, 9]
  %0 = train.reduce sum %m over [0] : (tensor<2x3xf32>) -> tensor<3xf32>
  // CHECK{LITERAL}: f: result 1 = [3, 6]
  %1 = train.reduce max %m over [1] : (tensor<2x3xf32>) -> tensor<2xf32>
  // CHECK{LITERAL}: f: result 2 = 3.5
  %2 = train.mean %m over [0, 1] : (tensor<2x3xf32>) -> tensor<f32>
  // CHECK{LITERAL}: f: result 3 = [3, nan]
  %3 = train.gather %m, %i : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<2xf32>
  // CHECK{LITERAL}: f: result 4 = nan
  %4 = train.reduce max %3 over [0] : (tensor<2xf32>) -> tensor<f32>
  return %0, %1, %2, %3, %4 : tensor<3xf32>, tensor<2xf32>, tensor<f32>, tensor<2xf32>, tensor<f32>
}

// -----

// Products.
func.func @f() -> (tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>) {
  %m = train.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %v = train.constant dense<[1.0, -1.0]> : tensor<2xf32>
  // CHECK{LITERAL}: f: result 0 = [[14, 32], [32, 77]]
  %0 = train.matmul "ik,jk->ij" %m, %m : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>
  // CHECK{LITERAL}: f: result 1 = [-3, -3, -3]
  %1 = train.matmul "k,kn->n" %v, %m : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<3xf32>
  // CHECK{LITERAL}: f: result 2 = [15, 76]
  %2 = train.matmul "bk,bk->b" %m, %m plus %v
      : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
  // CHECK{LITERAL}: f: result 3 = [[15, -15], [76, -76]]
  %3 = train.matmul "i,j->ji" %v, %2 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %0, %1, %2, %3 : tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>
}
