// RUN: dtc-opt %s --dtc-decompose --dtc-fuse | FileCheck %s
// RUN: not dtc-opt %s --dtc-fuse 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: cannot be fused: run dtc-decompose first

// Fusion changes no bits.
// RUN: dtc-opt %S/../Inputs/transformer.mlir %{step} --dtc-decompose -o %t \
// RUN:   --dtc-check-meaning='pipeline=dtc-fuse tolerance=0'

!rows = tensor<?x8xf32>

// An add and a whole norm are one kernel, and equal layers share it.
// CHECK-LABEL: func.func @layers
// CHECK:         exec.dispatch @[[NORM:fused.[0-9]+]](
// CHECK:         exec.dispatch @matmul
// CHECK:         exec.dispatch @[[NORM]](
// CHECK-NEXT:    return
func.func @layers(%x: !rows, %y: !rows, %gain: tensor<8xf32>, %w: tensor<8x8xf32>) -> !rows {
  %0 = train.add %x, %y {train.scope = "layers.0"} : !rows
  %1 = train.layer_norm %0, %gain epsilon 1.0e-5 : (!rows, tensor<8xf32>) -> !rows
  %2 = train.linear %1, %w : (!rows, tensor<8x8xf32>) -> !rows
  %3 = train.add %2, %y {train.scope = "layers.1"} : !rows
  %4 = train.layer_norm %3, %gain epsilon 1.0e-5 : (!rows, tensor<8xf32>) -> !rows
  return %4 : !rows
}

// A sum across lines joins its producer, but is complete only when the kernel ends.
// CHECK-LABEL: func.func @across
// CHECK-NEXT:    %[[FIRST:.*]]:2 = exec.dispatch
// CHECK-NEXT:    train.broadcast %[[FIRST]]#1
// CHECK-NEXT:    exec.dispatch
// CHECK-NEXT:    return
func.func @across(%x: !rows) -> !rows {
  %0 = train.exp %x : !rows
  %1 = train.reduce sum %0 over [0] : (!rows) -> tensor<8xf32>
  %2 = train.broadcast %1 to [1] : (tensor<8xf32>) -> !rows
  %3 = train.div %0, %2 : !rows
  return %3 : !rows
}

// Fusing the first op with the last would make a cycle through the matmul.
// CHECK-LABEL:   func.func @diamond
// CHECK-COUNT-3:   exec.dispatch
func.func @diamond(%x: !rows, %w: tensor<8x8xf32>) -> !rows {
  %0 = train.exp %x : !rows
  %1 = train.matmul "bi,io->bo" %0, %w : (!rows, tensor<8x8xf32>) -> !rows
  %2 = train.add %0, %1 : !rows
  return %2 : !rows
}

// Ops that read the same tensor share one pass over it.
// CHECK-LABEL: func.func @siblings
// CHECK-NEXT:    :2 = exec.dispatch
// CHECK-NEXT:    return
func.func @siblings(%x: !rows) -> (!rows, !rows) {
  %0 = train.exp %x : !rows
  %1 = train.tanh %x : !rows
  return %0, %1 : !rows, !rows
}
