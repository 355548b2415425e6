// RUN: dtc-opt %s --split-input-file --dtc-verify-communication --verify-diagnostics -o /dev/null

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of size in @step: stage 0 sends f32[4] to stage 1 in slot 0}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      // expected-note @below {{but stage 1 receives f32[?, 4] from stage 0 in slot 0}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> tensor<?x4xf32>
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of type}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      // expected-note @below {{receives bf16[4]}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> tensor<4xbf16>
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of slot}}
      dist.exchange "pipeline" send (%x) to [1] slots [-1] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      // expected-note @below {{in slot 1}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> !t
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of order}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send (%x) to [1] slots [1] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      // expected-note @below {{but stage 1 receives f32[4] from stage 0 in slot 1}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> !t
      // expected-note @below {{and only then receives f32[4] from stage 0 in slot 0}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of kind}}
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{joins all_reduce max of f32[4]}}
      dist.all_reduce "pipeline" max %x : (!t) -> !t
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{mismatch of members}}
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{among [0, 1, 2]}}
      dist.all_reduce "pipeline" among [0, 1, 2] %x : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" among [0, 1, 2] %x : (!t) -> !t
      return
    }
  }
}

// -----

// All of those, put right.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [-1] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send (%x) to [1] slots [1] receive from [] slots [] : (!t) -> ()
      dist.all_reduce "pipeline" max %x : (!t) -> !t
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [-1] : () -> !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> !t
      dist.all_reduce "pipeline" max %x : (!t) -> !t
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" max %x : (!t) -> !t
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      // expected-error @below {{in @step, stage 1 receives f32[4] from stage 0 in slot 1, which stage 0 never matches}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> !t
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{stage 0 joins all_reduce of f32[4], which stage 2 never matches}}
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{peer 2 is out of range: there are 2 stages}}
      dist.exchange "pipeline" send (%x) to [2] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{stage 0 cannot be its own peer}}
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [0] slots [0] : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      return
    }
  }
  module @stage1 {
    func.func @step() {
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{some ranks that run this collective are not among its members}}
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      return
    }
  }
}

// -----

// Both stages compute the same condition from a state.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    train.state counter @step.count : tensor<i64> = 0
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %step = train.read @step.count : tensor<i64>
      %last = train.constant dense<3> : tensor<i64>
      %due = train.compare eq %step, %last : (tensor<i64>, tensor<i64>) -> tensor<i1>
      train.if %due : (tensor<i1>) -> tensor<i1> {
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %due : tensor<i1>
      } else {
        train.yield %due : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    train.state counter @step.count : tensor<i64> = 0
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %step = train.read @step.count : tensor<i64>
      %last = train.constant dense<3> : tensor<i64>
      %due = train.compare eq %step, %last : (tensor<i64>, tensor<i64>) -> tensor<i1>
      train.if %due : (tensor<i1>) -> tensor<i1> {
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %due : tensor<i1>
      } else {
        train.yield %due : tensor<i1>
      }
      return
    }
  }
}

// -----

!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    train.state counter @step.count : tensor<i64> = 0
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %step = train.read @step.count : tensor<i64>
      %last = train.constant dense<3> : tensor<i64>
      %due = train.compare eq %step, %last : (tensor<i64>, tensor<i64>) -> tensor<i1>
      train.if %due : (tensor<i1>) -> tensor<i1> {
        // expected-error @below {{mismatch of condition}}
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %due : tensor<i1>
      } else {
        train.yield %due : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    train.state counter @step.count : tensor<i64> = 0
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %step = train.read @step.count : tensor<i64>
      %last = train.constant dense<2> : tensor<i64>
      %due = train.compare eq %step, %last : (tensor<i64>, tensor<i64>) -> tensor<i1>
      train.if %due : (tensor<i1>) -> tensor<i1> {
        // expected-note @below {{but stage 1 joins}}
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %due : tensor<i1>
      } else {
        train.yield %due : tensor<i1>
      }
      return
    }
  }
}

// -----

module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.micro_batch_size = 1} {}
  // expected-error @below {{this stage and the first disagree on train.micro_batch_size}}
  module @stage1 attributes {train.micro_batch_size = 2} {}
}

// -----

// expected-error @below {{run dtc-localize first}}
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {}
