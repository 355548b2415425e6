// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// A table that is also the head. Ignored labels make the micro-batches' weights differ.
train.input @ids : tensor<?x5xi64>
train.input @labels : tensor<?x5xi64>
train.state parameter @table : tensor<19x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @positions : tensor<8x7xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> (tensor<f32>, tensor<f32>) {
  %ids = train.read @ids : tensor<?x5xi64>
  %labels = train.read @labels : tensor<?x5xi64>
  %table = train.read @table : tensor<19x7xf32>
  %positions = train.read @positions : tensor<8x7xf32>
  %0 = train.embedding %table, %ids : (tensor<19x7xf32>, tensor<?x5xi64>) -> tensor<?x5x7xf32>
  %1 = train.iota 0 : tensor<5xi64>
  %2 = train.embedding %positions, %1 : (tensor<8x7xf32>, tensor<5xi64>) -> tensor<5x7xf32>
  %3 = train.broadcast %2 to [1, 2] : (tensor<5x7xf32>) -> tensor<?x5x7xf32>
  %4 = train.add %0, %3 : tensor<?x5x7xf32>
  %5 = train.linear %4, %table : (tensor<?x5x7xf32>, tensor<19x7xf32>) -> tensor<?x5x19xf32>
  %6 = train.cross_entropy %5, %labels : (tensor<?x5x19xf32>, tensor<?x5xi64>) -> tensor<f32>
  %7 = train.constant dense<-100> : tensor<i64>
  %8 = train.broadcast %7 to [] : (tensor<i64>) -> tensor<?x5xi64>
  %9 = train.compare ne %labels, %8 : (tensor<?x5xi64>, tensor<?x5xi64>) -> tensor<?x5xi1>
  %10 = train.cast %9 : (tensor<?x5xi1>) -> tensor<?x5xf32>
  %11 = train.reduce sum %10 over [0, 1] : (tensor<?x5xf32>) -> tensor<f32>
  return %6, %11 : tensor<f32>, tensor<f32>
}

// -----

// Inputs and labels are overlapping slices of one tensor.
train.input @ids : tensor<?x8xi64>
train.state parameter @table : tensor<37x3xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @head : tensor<37x3xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?x8xi64>
  %table = train.read @table : tensor<37x3xf32>
  %0 = train.slice %ids axis 1 from 0 to 7 : (tensor<?x8xi64>) -> tensor<?x7xi64>
  %1 = train.embedding %table, %0 : (tensor<37x3xf32>, tensor<?x7xi64>) -> tensor<?x7x3xf32>
  %head = train.read @head : tensor<37x3xf32>
  %2 = train.linear %1, %head : (tensor<?x7x3xf32>, tensor<37x3xf32>) -> tensor<?x7x37xf32>
  %3 = train.slice %ids axis 1 from 1 to 8 : (tensor<?x8xi64>) -> tensor<?x7xi64>
  %4 = train.cross_entropy %2, %3 : (tensor<?x7x37xf32>, tensor<?x7xi64>) -> tensor<f32>
  return %4 : tensor<f32>
}

// -----

// A padding row. It is masked out, since finite differences would give it a gradient.
train.input @ids : tensor<?x7xi64>
train.state parameter @table : tensor<3x19xf32> = #train.normal<0.5, zero_row 1>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?x7xi64>
  %table = train.read @table : tensor<3x19xf32>
  %0 = train.embedding %table, %ids padding 1
      : (tensor<3x19xf32>, tensor<?x7xi64>) -> tensor<?x7x19xf32>
  %1 = train.constant dense<1> : tensor<i64>
  %2 = train.broadcast %1 to [] : (tensor<i64>) -> tensor<?x7xi64>
  %3 = train.compare ne %ids, %2 : (tensor<?x7xi64>, tensor<?x7xi64>) -> tensor<?x7xi1>
  %4 = train.broadcast %3 to [0, 1] : (tensor<?x7xi1>) -> tensor<?x7x19xi1>
  %5 = train.constant dense<0.5> : tensor<f32>
  %6 = train.broadcast %5 to [] : (tensor<f32>) -> tensor<?x7x19xf32>
  %7 = train.select %4, %0, %6
      : (tensor<?x7x19xi1>, tensor<?x7x19xf32>, tensor<?x7x19xf32>) -> tensor<?x7x19xf32>
  %8 = train.sin %7 : tensor<?x7x19xf32>
  %9 = train.mean %8 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  return %9 : tensor<f32>
}

// -----

// Gathers from plain and from transposed lines, and a loss over one class.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>
train.input @i : tensor<?x7xi64>
train.input @j : tensor<?x19xi64>
train.input @k : tensor<?xi64>
train.input @labels : tensor<?xi64>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %i = train.read @i : tensor<?x7xi64>
  %2 = train.gather %1, %i : (tensor<?x7x19xf32>, tensor<?x7xi64>) -> tensor<?x7xf32>
  %3 = train.transpose %1 [0, 2, 1] : (tensor<?x7x19xf32>) -> tensor<?x19x7xf32>
  %j = train.read @j : tensor<?x19xi64>
  %4 = train.gather %3, %j : (tensor<?x19x7xf32>, tensor<?x19xi64>) -> tensor<?x19xf32>
  %k = train.read @k : tensor<?xi64>
  %5 = train.gather %2, %k : (tensor<?x7xf32>, tensor<?xi64>) -> tensor<?xf32>
  %6 = train.sin %4 : tensor<?x19xf32>
  %7 = train.mean %6 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %8 = train.sin %5 : tensor<?xf32>
  %9 = train.mean %8 over [0] : (tensor<?xf32>) -> tensor<f32>
  %10 = train.add %7, %9 : tensor<f32>
  %11 = train.slice %2 axis 1 from 2 to 3 : (tensor<?x7xf32>) -> tensor<?x1xf32>
  %labels = train.read @labels : tensor<?xi64>
  %12 = train.cross_entropy %11, %labels : (tensor<?x1xf32>, tensor<?xi64>) -> tensor<f32>
  %13 = train.add %10, %12 : tensor<f32>
  return %13 : tensor<f32>
}
