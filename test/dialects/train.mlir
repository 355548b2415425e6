// RUN: dtc-opt %s --verify-roundtrip | FileCheck %s

// CHECK: train.input @ids : tensor<?x4xi64> {bounds = [#train.index_bound<begin = 0, end = 4, limit = 9, ignorable = true>]}
train.input @ids : tensor<?x4xi64>
    {bounds = [#train.index_bound<begin = 0, end = 4, limit = 9, ignorable = true>]}
// CHECK: train.state parameter @w : tensor<2x2xf32> = #train.normal<2.000000e-02, zero_row 1>
train.state parameter @w : tensor<2x2xf32> = #train.normal<0.02, zero_row 1>
// CHECK: train.state parameter @b : tensor<2xf32> = #train.uniform<-0.3333333333333{{[0-9]+}}, 5.000000e-01>
train.state parameter @b : tensor<2xf32> = #train.uniform<-0.3333333333333333, 0.5>
// CHECK: train.state frozen @layers.0.weight : tensor<2xf32> = #train.loaded
train.state frozen @"layers.0.weight" : tensor<2xf32> = #train.loaded
// CHECK: train.state optimizer @"b:velocity" like @b : tensor<2xf32> = dense<[1.000000e+00, 2.000000e+00]>
train.state optimizer @"b:velocity" like @b : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>
// CHECK: train.state counter @steps : tensor<i64> = 0
train.state counter @steps : tensor<i64> = 0

// CHECK-LABEL: @tensors
func.func @tensors(%x: tensor<?x2xf32>, %i: tensor<?xi64>, %key: tensor<i64>) {
  // CHECK: %w = train.read @w : tensor<2x2xf32>
  %0 = train.read @w : tensor<2x2xf32>
  // CHECK: train.constant dense<5.000000e-01> : tensor<f32>
  %1 = train.constant dense<0.5> : tensor<f32>
  // CHECK: train.iota 1 : tensor<?x2xi64>
  %2 = train.iota 1 : tensor<?x2xi64>
  // CHECK: train.rows : tensor<f32>
  %3 = train.rows : tensor<f32>
  // CHECK: train.random %arg2 : (tensor<i64>) -> tensor<?x2xf32>
  %4 = train.random %key : (tensor<i64>) -> tensor<?x2xf32>
  // CHECK: train.broadcast %w to [1, 2] :
  %5 = train.broadcast %0 to [1, 2] : (tensor<2x2xf32>) -> tensor<?x2x2xf32>
  // CHECK: train.reshape %w : (tensor<2x2xf32>) -> tensor<4xf32>
  %6 = train.reshape %0 : (tensor<2x2xf32>) -> tensor<4xf32>
  // CHECK: train.transpose %w [1, 0] :
  %7 = train.transpose %0 [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  // CHECK: train.slice %arg0 axis 1 from 0 to 1 :
  %8 = train.slice %x axis 1 from 0 to 1 : (tensor<?x2xf32>) -> tensor<?x1xf32>
  // CHECK: train.concat %arg0, %arg0 axis 1 :
  %9 = train.concat %x, %x axis 1 : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x4xf32>
  // CHECK: train.reduce max %arg0 over [1] :
  %10 = train.reduce max %x over [1] : (tensor<?x2xf32>) -> tensor<?xf32>
  // CHECK: train.mean %arg0 over [0, 1] :
  %11 = train.mean %x over [0, 1] : (tensor<?x2xf32>) -> tensor<f32>
  // CHECK: train.matmul "mk,kn->mn" %arg0, %w plus %arg0 :
  %12 = train.matmul "mk,kn->mn" %x, %0 plus %x
      : (tensor<?x2xf32>, tensor<2x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  // CHECK: train.gather %arg0, %arg1 :
  %13 = train.gather %x, %i : (tensor<?x2xf32>, tensor<?xi64>) -> tensor<?xf32>
  // CHECK: train.tanh %arg0 {train.name = "h", train.scope = "layers.0"} : tensor<?x2xf32>
  %14 = train.tanh %x {train.scope = "layers.0", train.name = "h"} : tensor<?x2xf32>
  // CHECK: train.add %arg0, %arg0 : tensor<?x2xf32>
  %15 = train.add %x, %x : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  // CHECK: train.compare le %arg1, %arg1 :
  %16 = train.compare le %i, %i : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi1>
  // CHECK: train.select %{{.*}}, %arg1, %arg1 :
  %17 = train.select %16, %i, %i : (tensor<?xi1>, tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
  // CHECK: train.cast %arg1 : (tensor<?xi64>) -> tensor<?xf64>
  %18 = train.cast %i : (tensor<?xi64>) -> tensor<?xf64>
  return
}

// CHECK-LABEL: @layers
func.func @layers(%x: tensor<?x2xf32>, %w: tensor<2x2xf32>, %b: tensor<2xf32>, %i: tensor<?xi64>,
                  %key: tensor<i64>, %q: tensor<?x3x1x2xf32>) {
  // CHECK: train.linear %arg0, %arg1, %arg2 in_out :
  %0 = train.linear %x, %w, %b in_out
      : (tensor<?x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  // CHECK: train.embedding %arg1, %arg3 padding 0 :
  %1 = train.embedding %w, %i padding 0 : (tensor<2x2xf32>, tensor<?xi64>) -> tensor<?x2xf32>
  // CHECK: train.scatter_add %arg1, %arg3, %arg0 padding 1 :
  %2 = train.scatter_add %w, %i, %x padding 1
      : (tensor<2x2xf32>, tensor<?xi64>, tensor<?x2xf32>) -> tensor<2x2xf32>
  // CHECK: train.layer_norm %arg0, %arg2, %arg2 epsilon 1.000000e-05 :
  %3 = train.layer_norm %x, %b, %b epsilon 1.0e-5
      : (tensor<?x2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  // CHECK: train.rms_norm %arg0, %arg2 epsilon 0.000000e+00 :
  %4 = train.rms_norm %x, %b epsilon 0.0 : (tensor<?x2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  // CHECK: train.softmax %arg0 : tensor<?x2xf32>
  %5 = train.softmax %x : tensor<?x2xf32>
  // CHECK: train.cross_entropy %arg0, %arg3 :
  %6 = train.cross_entropy %x, %i : (tensor<?x2xf32>, tensor<?xi64>) -> tensor<f32>
  // CHECK: train.rotary %arg5 base 1.000000e+04 inverse : tensor<?x3x1x2xf32>
  %7 = train.rotary %q base 10000.0 inverse : tensor<?x3x1x2xf32>
  // CHECK: train.dropout %arg0 rate 1.000000e-01 key %arg4 :
  %8 = train.dropout %x rate 0.1 key %key : (tensor<?x2xf32>, tensor<i64>) -> tensor<?x2xf32>
  // CHECK: train.attention %arg5, %arg5, %arg5 scale 5.000000e-01 causal dropout 2.500000e-01 key %arg4 :
  %9:2 = train.attention %q, %q, %q scale 0.5 causal dropout 0.25 key %key
      : (tensor<?x3x1x2xf32>, tensor<?x3x1x2xf32>, tensor<?x3x1x2xf32>, tensor<i64>)
      -> (tensor<?x3x1x2xf32>, tensor<?x1x3xf32>)
  // CHECK: train.rotary %arg5 frequencies [0.12345678901234{{[0-9]*}}] :
  %10 = train.rotary %q frequencies [0.123456789012345] : tensor<?x3x1x2xf32>
  %mask = train.constant dense<0.0> : tensor<1x1x1x3xf32>
  // CHECK: train.attention %arg5, %arg5, %arg5 mask %{{.*}} scale 5.000000e-01 dropout 2.500000e-01 key %arg4 :
  %11:2 = train.attention %q, %q, %q mask %mask scale 0.5 dropout 0.25 key %key
      : (tensor<?x3x1x2xf32>, tensor<?x3x1x2xf32>, tensor<?x3x1x2xf32>, tensor<1x1x1x3xf32>,
         tensor<i64>) -> (tensor<?x3x1x2xf32>, tensor<?x1x3xf32>)
  return
}

func.func private @fragment(%sum: tensor<2xf32>) -> tensor<2xf32> {
  // CHECK: train.accumulate %arg0, %arg0 : tensor<2xf32>
  %0 = train.accumulate %sum, %sum : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @structure
func.func @structure(%g: tensor<2xf32>, %n: tensor<i64>) {
  // CHECK: train.run @fragment[3]{{ ?}}(%arg0) tied [0] :
  %0 = train.run @fragment[3](%g) tied [0] : (tensor<2xf32>) -> tensor<2xf32>
  // CHECK: train.total %arg0 : tensor<2xf32>
  %1 = train.total %g : tensor<2xf32>
  // CHECK: %[[NORM:.*]] = train.norm %arg0, %arg0 :
  %2 = train.norm %g, %g : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  // CHECK: train.clip %arg0, %[[NORM]] limit 1.000000e+00 :
  %3 = train.clip %g, %2 limit 1.0 : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  // CHECK: train.regularize %arg0, %arg0 l1 0.000000e+00 l2 5.000000e-01 :
  %4 = train.regularize %g, %g l1 0.0 l2 0.5 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  //      CHECK: train.commit {
  // CHECK-NEXT:   @"b:velocity" = %arg0 : tensor<2xf32>
  // CHECK-NEXT:   @steps = %arg1 : tensor<i64>
  // CHECK-NEXT: }
  train.commit { @"b:velocity" = %g : tensor<2xf32> @steps = %n : tensor<i64> }
  return
}
