dtc_library(dtc_aoa
  SOURCES Aoa.cc Forms.cc Macros.cc Syntax.cc
  PUBLIC dtc_io)
