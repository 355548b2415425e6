// RUN: dtc-opt %s --dtc-interpret='steps=2 states' -o /dev/null | FileCheck %s --check-prefix=FULL
// RUN: dtc-opt %s --dtc-interpret='rows=3' -o /dev/null | FileCheck %s --check-prefix=SHORT

// Seven rows make micro-batches of 2, 2, 2 and 1, which two replicas take in turn. The row counts
// are added to a state.
module attributes {dist.mesh = {data = 2}, train.batch_size = 7,
                   train.micro_batch_size = 2} {
  train.state counter @seen : tensor<f32> = 100.0

  func.func private @count(%sum: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
    %rows = train.rows : tensor<f32>
    %more = train.accumulate %sum, %rows : tensor<f32>
    %exp = train.exp %rows : tensor<f32>
    return %more, %exp : tensor<f32>, tensor<f32>
  }

  func.func @step() -> (tensor<f32> {train.metric = "own"}, tensor<f32> {train.metric = "untied"}) {
    %zero = train.constant dense<0.0> : tensor<f32>
    %0:2 = train.run @count[0](%zero) tied [0, -1] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
    %1:2 = train.run @count[1](%0#0) tied [0, -1] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
    %all = dist.all_reduce "data" %1#0 : (tensor<f32>) -> tensor<f32>
    %seen = train.read @seen : tensor<f32>
    %total = train.add %seen, %all : tensor<f32>
    train.commit { @seen = %total : tensor<f32> }
    return %1#0, %1#1 : tensor<f32>, tensor<f32>
  }
}

//      FULL: step 1, rank 0: own = 4
// FULL-NEXT: step 1, rank 0: untied = 7.38906
// FULL-NEXT: step 1, rank 1: own = 3
// FULL-NEXT: step 1, rank 1: untied = 2.71828
// FULL-NEXT: step 1, rank 0: state @seen = 107
// FULL-NEXT: step 1, rank 1: state @seen = 107
//      FULL: step 2, rank 1: state @seen = 114

//      SHORT: step 1, rank 0: own = 2
// SHORT-NEXT: step 1, rank 0: untied = 0
// SHORT-NEXT: step 1, rank 1: own = 1
// SHORT-NEXT: step 1, rank 1: untied = 0
