// RUN: dtc-opt %s --split-input-file --dtc-verify-communication --verify-diagnostics -o /dev/null

// Two sends face each other.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{deadlock in @step: stage 0 waits for stage 1, which waits for stage 0}}
      // expected-note @below {{stage 0 waits here for stage 1: it sends f32[4] to stage 1 in slot 0}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [0] : () -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{stage 1 waits here for stage 0: it sends f32[4] to stage 0 in slot 0}}
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      return
    }
  }
}

// -----

// One side receives first.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [0] : () -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
}

// -----

// A cycle of three. Stage 0 is only held up by it.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 4}} {
  module @stage0 {
    func.func @step() {
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [0] : () -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{deadlock in @step: stage 1 waits for stage 2, which waits for stage 3, which waits for stage 1}}
      // expected-note @below {{stage 1 waits here for stage 2}}
      dist.exchange "pipeline" send (%x) to [2] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [3] slots [0] : () -> !t
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{stage 2 waits here for stage 3}}
      dist.exchange "pipeline" send (%x) to [3] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [0] : () -> !t
      return
    }
  }
  module @stage3 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{stage 3 waits here for stage 1}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [2] slots [0] : () -> !t
      return
    }
  }
}

// -----

// The same ring, with each send beside its receive.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [2] slots [0] : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [2] slots [0] receive from [0] slots [0] : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [1] slots [0] : (!t) -> !t
      return
    }
  }
}

// -----

// 1F1B: the next activation goes down while the first gradient comes up.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      // expected-error @below {{deadlock in @step}}
      // expected-note @below {{it sends f32[4] to stage 1 in slot 1}}
      dist.exchange "pipeline" send (%x) to [1] slots [1] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [0] : () -> !t
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [1] : () -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      // expected-note @below {{it sends f32[4] to stage 0 in slot 0}}
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> !t
      dist.exchange "pipeline" send (%x) to [0] slots [1] receive from [] slots [] : (!t) -> ()
      return
    }
  }
}

// -----

// Grouped, they pass each other. The size of the other axes costs nothing.
!t = tensor<4xf32>
module attributes {dist.mesh = {data = 1048576, tensor = 1024, pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.exchange "pipeline" send (%x) to [1] slots [1] receive from [1] slots [0] : (!t) -> !t
      dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [1] : () -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      dist.exchange "pipeline" send (%x) to [0] slots [0] receive from [0] slots [1] : (!t) -> !t
      dist.exchange "pipeline" send (%x) to [0] slots [1] receive from [] slots [] : (!t) -> ()
      return
    }
  }
}

// -----

// A collective crosses a transfer.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{deadlock in @step}}
      // expected-note @below {{it joins all_reduce of f32[4]}}
      dist.all_reduce "pipeline" %x : (!t) -> !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{it receives f32[4] from stage 0}}
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
}

// -----

// A collective within a stage may stand anywhere.
!t = tensor<4xf32>
module attributes {dist.mesh = {data = 2, pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "data" %x : (!t) -> !t
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      dist.all_reduce "data" %x : (!t) -> !t
      dist.all_reduce "pipeline" %x : (!t) -> !t
      return
    }
  }
}

// -----

// Each pair of stages agrees, but no order suits all three.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-error @below {{stage 0 waits for stage 1, which waits for stage 2, which waits for stage 0}}
      // expected-note @below {{among [0, 1]}}
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [0, 2] %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{among [1, 2]}}
      dist.all_reduce "pipeline" among [1, 2] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      // expected-note @below {{among [0, 2]}}
      dist.all_reduce "pipeline" among [0, 2] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [1, 2] %x : (!t) -> !t
      return
    }
  }
}

// -----

// With one order for all.
!t = tensor<4xf32>
module attributes {dist.mesh = {pipeline = 3}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [0, 2] %x : (!t) -> !t
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" among [0, 1] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [1, 2] %x : (!t) -> !t
      return
    }
  }
  module @stage2 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      dist.all_reduce "pipeline" among [0, 2] %x : (!t) -> !t
      dist.all_reduce "pipeline" among [1, 2] %x : (!t) -> !t
      return
    }
  }
}
