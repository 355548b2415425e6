include "passes/PassBase.td"

def VerifyCommunicationPass : Dtc_Pass<"verify-communication"> {
  let summary = "Proves that the ranks' communication matches and cannot deadlock";
  let description = [{
    Takes local programs, on tensors or on buffers, and changes nothing. For each entry point, all
    members of a collective must reach it alike, the stages' messages must agree pair by pair, and
    no stage may wait for itself through others. Each ticket is waited for once. The cost does not
    depend on the data or tensor degree.
  }];
}
