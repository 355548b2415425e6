dtc_library(dtc_state
  SOURCES Agreement.cc LiveState.cc Pieces.cc Weights.cc
  PUBLIC dtc_io
  PRIVATE dtc_aoa dtc_comm dtc_executor)
