dtc_library(dtc_executor
  SOURCES Session.cc Validate.cc
  PUBLIC dtc_comm dtc_cuda dtc_format
  PRIVATE dtc_cpu)
