// Only the columns that an op really uses are bounded.
// RUN: dtc-opt %S/../Inputs/transformer.mlir --dtc-bound-indices | FileCheck %s --check-prefix=SHIFTED
// SHIFTED: train.input @ids {{.*}}begin = 0, end = 5, limit = 11, ignorable = false
// SHIFTED: train.input @labels {{.*}}begin = 1, end = 6, limit = 11, ignorable = true

// RUN: dtc-opt %s --dtc-bound-indices | FileCheck %s

// CHECK: train.input @pairs {{.*}}begin = 1, end = 3, limit = 9{{.*}}begin = 4, end = 6, limit = 9
train.input @pairs : tensor<?x2x3xi64>
// CHECK: train.input @whole {{.*}}[#train.index_bound<begin = 0, end = 4, limit = 9, ignorable = false>]
train.input @whole : tensor<?x2x2xi64>
// CHECK: train.input @computed : tensor<?xi64>{{$}}
train.input @computed : tensor<?xi64>

func.func @lookups(%table: tensor<9x4xf32>) {
  %pairs = train.read @pairs : tensor<?x2x3xi64>
  %whole = train.read @whole : tensor<?x2x2xi64>
  %0 = train.slice %pairs axis 2 from 1 to 3 : (tensor<?x2x3xi64>) -> tensor<?x2x2xi64>
  %1 = train.transpose %whole [0, 2, 1] : (tensor<?x2x2xi64>) -> tensor<?x2x2xi64>
  %2 = train.concat %0, %1 axis 1 : (tensor<?x2x2xi64>, tensor<?x2x2xi64>) -> tensor<?x4x2xi64>
  %3 = train.embedding %table, %2 : (tensor<9x4xf32>, tensor<?x4x2xi64>) -> tensor<?x4x2x4xf32>

  %computed = train.read @computed : tensor<?xi64>
  %4 = train.add %computed, %computed : tensor<?xi64>
  %5 = train.embedding %table, %4 : (tensor<9x4xf32>, tensor<?xi64>) -> tensor<?x4xf32>
  return
}
