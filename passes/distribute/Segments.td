include "passes/PassBase.td"

def FormSegmentsPass : Dtc_Pass<"form-segments"> {
  let summary = "Places and merges the collectives that move sharded state";
  let description = [{
    Runs after `dtc-inline-fragments`, so that only about two segments of whole tensors are alive in
    each direction.

    - A gather of stored pieces starts one segment ahead of its first use. A take waits for its use.
    - A reduce-scatter, or a gather of updated pieces, starts as soon as its segment is made. What
      needs only its results, such as their sum over slots, runs once the next segment has started.
    - All-reduces along `copy` follow their reduce-scatters in the same way.
  }];
  let options = [Option<"bytes", "bytes", "int64_t", "32 << 20",
                        "The size of whole tensors at which a segment is closed">];
}
