// Stage 3 of ZeRO on two slots, with two copies of the shards. Each whole weight takes 256 bytes.

// DEFINE: %{inline} = dtc-decompose,cse,dtc-fuse,dtc-inline-fragments,dtc-bucket-reductions
// DEFINE: %{plan} = dtc-bufferize,dtc-form-sweeps,dtc-plan-memory

// RUN: dtc-opt %s --dtc-check-meaning='pipeline=%{inline},dtc-form-segments{bytes=256},%{plan}' \
// RUN:   | FileCheck %s --implicit-check-not='exec.launch @copy'

// CHECK-LABEL: func.func @step
// A gather starts one segment ahead of its use.
// CHECK:      %[[A:.*]] = exec.collective all_gather
// CHECK:      exec.wait %[[A]]
// CHECK:      %[[B:.*]] = exec.collective all_gather
// CHECK:      exec.launch @matmul
// CHECK:      exec.wait %[[B]]
// CHECK:      %[[C:.*]] = exec.collective all_gather
// CHECK:      exec.launch @matmul
// CHECK:      exec.wait %[[C]]
// A gradient leaves as soon as it is made, and travels while the next one is.
// CHECK:      exec.clear_if_empty[0]
// CHECK:      %[[FIRST:.*]] = exec.collective reduce_scatter
// CHECK:      exec.launch @matmul
// CHECK:      exec.clear_if_empty[0]
// CHECK:      exec.wait %[[FIRST]]
// CHECK:      exec.collective reduce_scatter
// In the next slot each piece joins its sum, and goes to the other copy, one segment later.
// CHECK:      exec.clear_if_empty[1]
// CHECK:      exec.collective reduce_scatter
// CHECK:      exec.clear_if_empty[1]
// CHECK:      exec.collective reduce_scatter
// CHECK:      exec.launch @accumulate
// CHECK:      exec.all_reduce "copy"
// CHECK:      exec.clear_if_empty[1]

// If the model fits one segment, it is gathered once. Slots still scatter apart.
// RUN: dtc-opt %s --dtc-check-meaning='pipeline=%{inline},dtc-form-segments,%{plan}' \
// RUN:   | FileCheck %s --check-prefix=ONE --implicit-check-not=exec.collective \
// RUN:     --implicit-check-not=exec.all_reduce
// ONE:         exec.collective all_gather {{.*}} along [0, 1, 0] groups [1, 2, 1]
// ONE-COUNT-2: exec.collective reduce_scatter {{.*}} along [0, 1, 0] groups [1, 2, 1]
// ONE:         exec.all_reduce "copy" {{.*}} : memref<96xf32>

!rows = tensor<?x8xf32>
!whole = tensor<8x8xf32>
!high = tensor<4x8xf32>
!wide = tensor<8x4xf32>
#high = #train.cut<axis = "shard", dimension = 0, groups = 1, size = 8>
#wide = #train.cut<axis = "shard", dimension = 1, groups = 2, size = 8>

module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}, train.batch_size = 14,
                   train.micro_batch_size = 2} {
  train.input @x : !rows
  train.state parameter @a {cuts = [#high]} : !high = #train.loaded
  train.state parameter @b {cuts = [#wide]} : !wide = #train.loaded
  train.state parameter @c {cuts = [#high]} : !high = #train.loaded

  func.func private @forward(%a: !whole, %b: !whole, %c: !whole) -> (!rows, !rows, !rows) {
    %x = train.read @x : !rows
    %0 = train.matmul "bi,oi->bo" %x, %a : (!rows, !whole) -> !rows
    %1 = train.matmul "bi,oi->bo" %0, %b : (!rows, !whole) -> !rows
    %2 = train.matmul "bi,oi->bo" %1, %c : (!rows, !whole) -> !rows
    return %0, %1, %2 : !rows, !rows, !rows
  }

  func.func private @backward(%b: !whole, %c: !whole, %y0: !rows, %y1: !rows, %d2: !rows)
      -> (!whole, !whole, !whole) {
    %x = train.read @x : !rows
    %dc = train.matmul "bo,bi->oi" %d2, %y1 : (!rows, !rows) -> !whole
    %d1 = train.matmul "bo,oi->bi" %d2, %c : (!rows, !whole) -> !rows
    %db = train.matmul "bo,bi->oi" %d1, %y0 : (!rows, !rows) -> !whole
    %d0 = train.matmul "bo,oi->bi" %d1, %b : (!rows, !whole) -> !rows
    %da = train.matmul "bo,bi->oi" %d0, %x : (!rows, !rows) -> !whole
    return %da, %db, %dc : !whole, !whole, !whole
  }

  func.func @step() {
    %a = train.read @a : !high
    %b = train.read @b : !wide
    %c = train.read @c : !high

    %a0 = dist.all_gather "shard" %a along [0] groups [1] : (!high) -> !whole
    %b0 = dist.all_gather "shard" %b along [1] groups [2] : (!wide) -> !whole
    %c0 = dist.all_gather "shard" %c along [0] groups [1] : (!high) -> !whole
    %y0:3 = train.run @forward[0] (%a0, %b0, %c0)
        : (!whole, !whole, !whole) -> (!rows, !rows, !rows)
    %bb0 = dist.all_gather "shard" %b along [1] groups [2] : (!wide) -> !whole
    %cc0 = dist.all_gather "shard" %c along [0] groups [1] : (!high) -> !whole
    %g0:3 = train.run @backward[0] (%bb0, %cc0, %y0#0, %y0#1, %y0#2)
        : (!whole, !whole, !rows, !rows, !rows) -> (!whole, !whole, !whole)
    %da0 = dist.reduce_scatter "shard" %g0#0 along [0] groups [1] : (!whole) -> !high
    %db0 = dist.reduce_scatter "shard" %g0#1 along [1] groups [2] : (!whole) -> !wide
    %dc0 = dist.reduce_scatter "shard" %g0#2 along [0] groups [1] : (!whole) -> !high

    %a1 = dist.all_gather "shard" %a along [0] groups [1] : (!high) -> !whole
    %b1 = dist.all_gather "shard" %b along [1] groups [2] : (!wide) -> !whole
    %c1 = dist.all_gather "shard" %c along [0] groups [1] : (!high) -> !whole
    %y1:3 = train.run @forward[1] (%a1, %b1, %c1)
        : (!whole, !whole, !whole) -> (!rows, !rows, !rows)
    %bb1 = dist.all_gather "shard" %b along [1] groups [2] : (!wide) -> !whole
    %cc1 = dist.all_gather "shard" %c along [0] groups [1] : (!high) -> !whole
    %g1:3 = train.run @backward[1] (%bb1, %cc1, %y1#0, %y1#1, %y1#2)
        : (!whole, !whole, !rows, !rows, !rows) -> (!whole, !whole, !whole)
    %da1 = dist.reduce_scatter "shard" %g1#0 along [0] groups [1] : (!whole) -> !high
    %da = train.accumulate %da0, %da1 : !high
    %db1 = dist.reduce_scatter "shard" %g1#1 along [1] groups [2] : (!whole) -> !wide
    %db = train.accumulate %db0, %db1 : !wide
    %dc1 = dist.reduce_scatter "shard" %g1#2 along [0] groups [1] : (!whole) -> !high
    %dc = train.accumulate %dc0, %dc1 : !high

    %rate = train.constant dense<0.01> : tensor<f32>
    %sum_a = dist.all_reduce "copy" %da : (!high) -> !high
    %new_a = train.sgd %a, %sum_a, %rate : (!high, !high, tensor<f32>) -> !high
    %sum_b = dist.all_reduce "copy" %db : (!wide) -> !wide
    %new_b = train.sgd %b, %sum_b, %rate : (!wide, !wide, tensor<f32>) -> !wide
    %sum_c = dist.all_reduce "copy" %dc : (!high) -> !high
    %new_c = train.sgd %c, %sum_c, %rate : (!high, !high, tensor<f32>) -> !high
    train.commit {
      @a = %new_a : !high
      @b = %new_b : !wide
      @c = %new_c : !high
    }
    return
  }
}
