dtc_tablegen(dtc_checks_generated Checks.td Checks.h.inc "-gen-pass-decls -name Check")

dtc_mlir_library(dtc_checks
  SOURCES CheckCompiled.cc CheckGradients.cc CheckMeaning.cc Harness.cc Interpret.cc PrintPtx.cc
  PRIVATE dtc_executor dtc_interpreter dtc_lowering)
