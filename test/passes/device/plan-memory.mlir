// RUN: dtc-opt %s --dtc-plan-memory | FileCheck %s

// The interpreter runs the plan on one arena, where a wrong overlap changes the result.
// RUN: dtc-opt %S/../Inputs/transformer.mlir --dtc-training-step='batch-size=7 learning-rate=0.1' \
// RUN:   --dtc-data-parallel=replicas=2 --dtc-schedule-micro-batches=size=2 --dtc-localize \
// RUN:   --dtc-decompose --dtc-fuse --dtc-inline-fragments --dtc-bucket-reductions=bytes=64 \
// RUN:   --dtc-bufferize --dtc-check-meaning='pipeline=dtc-plan-memory tolerance=0' -o %t

!line = memref<16xf32>

// CHECK: exec.arena_bytes = 384 : i64, exec.host_offset = 320
module attributes {train.batch_size = 1, dist.mesh = {data = 2}} {
  // CHECK: @offloaded host {exec.offset = 320
  train.state optimizer @offloaded host : tensor<2xf32> = 0.0
  // CHECK: @w {exec.offset = 0
  train.state parameter @w : tensor<2xf32> = 0.0
  // CHECK: @x {{.*}}exec.offset = 64
  train.input @x : tensor<?xf32>

  exec.kernel @copy(%x: tensor<16xf32>) -> tensor<16xf32> {
    exec.yield %x : tensor<16xf32>
  }

  // The third buffer cannot reuse the first, whose all-reduce is in flight. The fourth can.
  // CHECK:      exec.alloc 64 at 128
  // CHECK-NEXT: exec.alloc 64 at 192
  // CHECK-NEXT: exec.alloc 64 at 256
  // CHECK-NEXT: exec.alloc 64 at 128
  func.func @step() {
    %0 = exec.alloc 64
    %1 = exec.alloc 64
    %2 = exec.alloc 64
    %3 = exec.alloc 64
    %a = exec.view %0 : !line
    %b = exec.view %1 : !line
    %c = exec.view %2 : !line
    %d = exec.view %3 : !line
    exec.launch @copy(%a) into(%b) : (!line) -> !line
    %ticket = exec.all_reduce "data" %a : !line
    exec.launch @copy(%b) into(%c) : (!line) -> !line
    exec.wait %ticket
    exec.launch @copy(%c) into(%d) : (!line) -> !line
    return
  }
}
