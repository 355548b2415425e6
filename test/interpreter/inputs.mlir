// RUN: dtc-opt %s --dtc-interpret='function=f rows=200' -o /dev/null | FileCheck %s

// Made-up indices use the whole of their bounds and no more. Where two bounds meet, both hold.
train.input @ids : tensor<?x4xi64> {bounds = [
  #train.index_bound<begin = 0, end = 2, limit = 5, ignorable = false>,
  #train.index_bound<begin = 1, end = 3, limit = 9, ignorable = true>]}

func.func @f() -> (tensor<4xf32> {train.metric = "most"}, tensor<4xf32> {train.metric = "least"}) {
  %ids = train.read @ids : tensor<?x4xi64>
  %0 = train.cast %ids : (tensor<?x4xi64>) -> tensor<?x4xf32>
  // CHECK: most = [4, 4, 8, 2]
  %1 = train.reduce max %0 over [0] : (tensor<?x4xf32>) -> tensor<4xf32>
  %2 = train.neg %0 : tensor<?x4xf32>
  %3 = train.reduce max %2 over [0] : (tensor<?x4xf32>) -> tensor<4xf32>
  // CHECK: least = [0, 0, -100, 0]
  %4 = train.neg %3 : tensor<4xf32>
  return %1, %4 : tensor<4xf32>, tensor<4xf32>
}
