// RUN: dtc-opt %s --split-input-file --dtc-interpret=rows=1 --verify-diagnostics -o /dev/null \
// RUN:   | FileCheck %s

// Doubles a number until it reaches 5, which takes all of max_trips, and tapes it on the way.
module attributes {train.batch_size = 1} {
  func.func @step() -> (tensor<1xf32>, tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>) {
    %yes = train.constant dense<true> : tensor<i1>
    %no = train.not %yes : tensor<i1>
    %zero = train.constant dense<0> : tensor<i64>
    %one = train.constant dense<1> : tensor<i64>
    %five = train.constant dense<5.0> : tensor<f32>
    %start = train.constant dense<1.0> : tensor<1xf32>
    %blank = train.constant dense<0.0> : tensor<4x1xf32>
    %r:3 = train.while "double" %yes max_trips 3 (%zero, %start, %blank)
        : (tensor<i1>, tensor<i64>, tensor<1xf32>, tensor<4x1xf32>)
        -> (tensor<i64>, tensor<1xf32>, tensor<4x1xf32>) {
    ^body(%trip: tensor<i64>, %x: tensor<1xf32>, %tape: tensor<4x1xf32>):
      %0 = train.add %trip, %one : tensor<i64>
      %1 = train.add %x, %x : tensor<1xf32>
      %2 = train.tape_write %tape[%trip], %x
          : (tensor<4x1xf32>, tensor<i64>, tensor<1xf32>) -> tensor<4x1xf32>
      %3 = train.reshape %1 : (tensor<1xf32>) -> tensor<f32>
      %more = train.compare lt %3, %five : (tensor<f32>, tensor<f32>) -> tensor<i1>
      train.yield %more, %0, %1, %2 : tensor<i1>, tensor<i64>, tensor<1xf32>, tensor<4x1xf32>
    }
    %never = train.while "endless" %no max_trips 1 (%start)
        : (tensor<i1>, tensor<1xf32>) -> tensor<1xf32> {
    ^body(%x: tensor<1xf32>):
      train.yield %yes, %r#1 : tensor<i1>, tensor<1xf32>
    }
    %second = train.if %no : (tensor<i1>) -> tensor<1xf32> {
      train.yield %start : tensor<1xf32>
    } else {
      %0 = train.tape_read %r#2[%one] : (tensor<4x1xf32>, tensor<i64>) -> tensor<1xf32>
      train.yield %0 : tensor<1xf32>
    }
    return %r#1, %r#2, %never, %second : tensor<1xf32>, tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>
  }
}

// CHECK{LITERAL}: result 0 = [8]
// CHECK{LITERAL}: result 1 = [[1], [2], [4], [0]]
// CHECK{LITERAL}: result 2 = [1]
// CHECK{LITERAL}: result 3 = [2]

// -----

// The same on buffers. Rank 1 has no rows, so it skips both the loop and the branch.
module attributes {dist.mesh = {data = 2}, train.batch_size = 2} {
  exec.kernel @double(%x: tensor<f32>) -> (tensor<f32>, tensor<i1>) {
    %five = train.constant dense<5.0> : tensor<f32>
    %0 = train.add %x, %x : tensor<f32>
    %more = train.compare lt %0, %five : (tensor<f32>, tensor<f32>) -> tensor<i1>
    exec.yield %0, %more : tensor<f32>, tensor<i1>
  }
  func.func @step() -> memref<f32> {
    %a = exec.constant dense<1.0> : tensor<f32>
    %b = exec.constant dense<true> : tensor<i1>
    %x = exec.view %a : memref<f32>
    %flag = exec.view %b : memref<i1>
    exec.loop "double" %flag max_trips 3 {exec.slot = 0} : memref<i1> {
      exec.launch @double(%x) into (%x, %flag) : (memref<f32>) -> (memref<f32>, memref<i1>)
    }
    exec.branch %flag {exec.slot = 0} : memref<i1> {
    } else {
      exec.launch @double(%x) into (%x, %flag) : (memref<f32>) -> (memref<f32>, memref<i1>)
    }
    return %x : memref<f32>
  }
}

// CHECK: rank 0: result 0 = 16
// CHECK: rank 1: result 0 = 1{{$}}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    %yes = train.constant dense<true> : tensor<i1>
    // expected-error @below {{loop 'endless' needs more than its max_trips of 3}}
    %0 = train.while "endless" %yes max_trips 3 (%yes) : (tensor<i1>, tensor<i1>) -> tensor<i1> {
    ^body(%x: tensor<i1>):
      train.yield %x, %x : tensor<i1>, tensor<i1>
    }
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    %0 = exec.constant dense<true> : tensor<i1>
    %flag = exec.view %0 : memref<i1>
    // expected-error @below {{loop 'endless' needs more than its max_trips of 2}}
    exec.loop "endless" %flag max_trips 2 : memref<i1> {
    }
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    %tape = train.constant dense<0.0> : tensor<2x1xf32>
    %two = train.constant dense<2> : tensor<i64>
    // expected-error @below {{a tape of 2 entries has no entry 2}}
    %0 = train.tape_read %tape[%two] : (tensor<2x1xf32>, tensor<i64>) -> tensor<1xf32>
    return
  }
}
