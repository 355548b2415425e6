find_package(CLI11 2 REQUIRED CONFIG)

# Each program links the runtime itself, either shared or static.
dtc_library(dtc_cli
  SOURCES CommandLine.cc Fit.cc Handover.cc Process.cc Ranks.cc StopSignals.cc
  PUBLIC CLI11::CLI11 $<COMPILE_ONLY:dtc_format>
  PRIVATE ${CMAKE_DL_LIBS} ${MPI_LIBRARY})
target_include_directories(dtc_cli SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
# Nothing refers to it, so it would never be taken from an archive.
target_sources(dtc_cli INTERFACE QuickStart.cc)
