// DEFINE: %{pruned} = dtc-opt %s --dtc-training-step='batch-size=2 learning-rate=0.01'
// DEFINE: %{masks} = --dtc-interpret=states --dtc-check-compiled -o %t \
// DEFINE:   | sed 's/true/X/g; s/false/./g; s/], \[/ /g; s/, //g; s/[][]//g' | FileCheck %s

// RUN: %{pruned} --dtc-asp %{masks} --check-prefixes=CHECK,GROUPS
// GROUPS: @block:mask = XX.. X.X. .XX. XX..
// GROUPS: @equal:mask = ..XX ..XX ..XX ..XX

// The greedy choice runs out of room at seven elements.
// RUN: %{pruned} --dtc-asp=mask=mask_2d_greedy %{masks} --check-prefixes=CHECK,GREEDY
// GREEDY: @block:mask = XX.. X.X. .XX. ...X
// GREEDY: @equal:mask = XX.. XX.. ..XX ..XX

// RUN: %{pruned} --dtc-asp=mask=mask_2d_best %{masks} --check-prefixes=CHECK,BEST
// BEST: @block:mask = XX.. X.X. .X.X ..XX
// BEST: @equal:mask = XX.. XX.. ..XX ..XX

// @short's groups run down its column. The padding goes before its zero does.
// CHECK: @short:mask = . X X . X

train.input @x : tensor<?x4xf32>
train.input @z : tensor<?x5xf32>
train.state parameter @block : tensor<4x4xf32> = dense<[[9.0, -8.0, 0.1, 0.2],
                                                        [-7.0, 0.3, 6.0, 0.4],
                                                        [0.5, 5.0, -4.0, 0.6],
                                                        [3.5, -3.0, 2.5, 1.0]]> : tensor<4x4xf32>
train.state parameter @short : tensor<5x1xf32> = dense<[[0.1], [-0.9], [0.5], [-0.2], [0.0]]>
    : tensor<5x1xf32>
train.state frozen @equal : tensor<4x4xf32> = 1.0

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %z = train.read @z : tensor<?x5xf32>
  %block = train.read @block : tensor<4x4xf32>
  %short = train.read @short : tensor<5x1xf32>
  %equal = train.read @equal : tensor<4x4xf32>
  %0 = train.linear %x, %block : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %1 = train.linear %0, %equal : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %2 = train.linear %z, %short in_out : (tensor<?x5xf32>, tensor<5x1xf32>) -> tensor<?x1xf32>
  %3 = train.concat %1, %2 axis 1 : (tensor<?x4xf32>, tensor<?x1xf32>) -> tensor<?x5xf32>
  %loss = train.mean %3 over [0, 1] : (tensor<?x5xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
