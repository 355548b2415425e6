// A residual norm, a softmax, a bias and a maximum, on lines of each length that a GPU's threads
// share in another way. test_ptxas.py assembles them too.

// DEFINE: %{width} =
// DEFINE: %{run} = sed s/WIDTH/%{width}/g %s | dtc-opt %{step}

// Several lines in a warp, as packs of eight that take 16 bytes an access.
// REDEFINE: %{width} = 24
// RUN: %{run} --dtc-print-ptx -o /dev/null | FileCheck %s --check-prefixes=CHECK,PACKED \
// RUN:   --implicit-check-not=atom. --implicit-check-not=call --implicit-check-not=.local \
// RUN:   --implicit-check-not=mul.f32 --implicit-check-not=add.f32

// An odd length is not aligned. This one takes several warps, which meet in shared memory.
// REDEFINE: %{width} = 515
// RUN: %{run} --dtc-print-ptx -o /dev/null | FileCheck %s --check-prefixes=CHECK,WIDE

// CHECK: .version 8.0
// CHECK-NEXT: .target sm_80
// CHECK-DAG: shfl.sync.bfly
// PACKED-DAG: ld.global.v4
// PACKED-DAG: st.global.v4
// WIDE-DAG: .maxntid 96
// WIDE-DAG: bar.sync

train.input @x : tensor<?x5xWIDTHxf32>
train.state parameter @shift : tensor<5xWIDTHxf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<WIDTHxf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<WIDTHxf32> = #train.uniform<-0.7, 0.7>

!lines = tensor<?x5xWIDTHxf32>
!line = tensor<WIDTHxf32>

func.func @model() -> tensor<f32> {
  %x = train.read @x : !lines
  %shift = train.read @shift : tensor<5xWIDTHxf32>
  %w = train.read @w : !line
  %b = train.read @b : !line
  %0 = train.broadcast %shift to [1, 2] : (tensor<5xWIDTHxf32>) -> !lines
  %1 = train.add %x, %0 : !lines
  %2 = train.layer_norm %1, %w, %b epsilon 0.01 : (!lines, !line, !line) -> !lines
  %3 = train.softmax %2 : !lines
  %4 = train.mul %3, %x : !lines
  %5 = train.reduce sum %4 over [0, 1, 2] : (!lines) -> tensor<f32>
  %6 = train.reduce max %2 over [0, 1] : (!lines) -> !line
  %7 = train.mean %6 over [0] : (!line) -> tensor<f32>
  %8 = train.add %5, %7 : tensor<f32>
  return %8 : tensor<f32>
}
